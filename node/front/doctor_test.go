package front

import (
	"slices"
	"testing"
	"time"

	"bigc/fs/placement"
	"bigc/node/api"
)

func TestEachTroubleIsFoundWithItsFix(t *testing.T) {
	now := time.Now()
	type cluster struct {
		nodes    []api.Node
		checkups []api.Checkup
		census   placement.Census
	}
	for want, spoil := range map[string]func(*cluster){
		"":               func(*cluster) {},
		"clock-skew":     func(c *cluster) { c.checkups[1].Skew = -3 * time.Second },
		"disk-low":       func(c *cluster) { c.checkups[1].DiskFree = 1 << 30 },
		"disk-slow":      func(c *cluster) { c.checkups[1].SyncTime = time.Second },
		"file-limit":     func(c *cluster) { c.checkups[1].FileLimit = 1024 },
		"certificate":    func(c *cluster) { c.checkups[1].CertExpires = now },
		"unreachable":    func(c *cluster) { c.checkups[1].Unreachable = []string{"a:7472"} },
		"no-checkup":     func(c *cluster) { c.checkups[1] = api.Checkup{Failure: "timed out"} },
		"versions":       func(c *cluster) { c.checkups[1].Version = "older" },
		"settings":       func(c *cluster) { c.checkups[1].Settings = "other" },
		"rack-spread":    func(c *cluster) { c.nodes[1].Rack = "a" },
		"one-rack":       func(c *cluster) { c.nodes[1].Rack, c.nodes[2].Rack = "a", "a" },
		"blocks-missing": func(c *cluster) { c.census.Missing = 1 },
		"blocks-short":   func(c *cluster) { c.census.Short = 1 },
	} {
		var c cluster
		for _, name := range []string{"a", "b", "c"} {
			c.nodes = append(c.nodes, api.Node{Addr: name, Rack: name, Voter: true, Alive: true})
			c.checkups = append(c.checkups, api.Checkup{Addr: name, DiskFree: 40 << 30, DiskTotal: 100 << 30, FileLimit: 1 << 20, CertExpires: now.AddDate(1, 0, 0)})
		}
		spoil(&c)
		got := diagnose(api.Status{Nodes: c.nodes}, c.checkups, c.census, now)
		if len(got) != min(len(want), 1) || slices.ContainsFunc(got, func(f api.Finding) bool { return f.Code != want || f.Fix == "" }) {
			t.Errorf("want %q, got %+v", want, got)
		}
	}
}
