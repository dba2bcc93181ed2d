package e2e

import (
	"slices"
	"strings"
	"testing"

	"bigc/node/api"
)

func voters(s api.Status) (addrs []string) {
	for _, n := range s.Nodes {
		if n.Voter {
			addrs = append(addrs, n.Addr)
		}
	}
	return addrs
}

func TestGrowthFromOneVoterToThree(t *testing.T) {
	t.Parallel()
	c := Start(t, 2)
	if out := c.Nodes[1].Run("status"); !strings.Contains(out, "cannot take over") || len(voters(c.Any().Status())) != 1 {
		t.Errorf("with two nodes the status is:\n%s", out)
	}
	c.Add()
	c.WaitHealthy()
	s := JSON[api.Status](t, c.Nodes[2].Run("status", "--wait", "--nodes=3", "--json"))
	holders := []string{s.Roles.Coordinator, s.Roles.NameNode, s.Roles.RM}
	if slices.Sort(holders); !slices.Equal(holders, voters(s)) || len(holders) != 3 || len(s.Findings) > 0 {
		t.Errorf("want three voters with one role each, got %+v", s)
	}
	for _, n := range c.Nodes {
		if log := n.Log(); strings.Contains(log, "WARN") || strings.Contains(log, "ERROR") {
			t.Errorf("%s complained:\n%s", n.Addr, log)
		}
	}
}
