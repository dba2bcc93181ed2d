package nodemanager

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
)

func TestWhoseTasksANodeRunsAsItself(t *testing.T) {
	for _, c := range []struct {
		root, shared bool
		owner        trust.Caller
		refusal      string
	}{
		{owner: trust.Caller{User: "bigc"}},
		{owner: trust.System},
		{owner: trust.Caller{User: "alice"}, refusal: "--shared-account"},
		{owner: trust.Caller{User: "bigc", Claimed: true}, refusal: "must be proved"},
		{shared: true, owner: trust.Caller{User: "alice"}},
		{shared: true, owner: trust.Caller{User: "alice", Claimed: true}, refusal: "must be proved"},
		{shared: true, root: true, owner: trust.Caller{User: "no-such-user"}, refusal: "no account"},
	} {
		m := &Manager{User: "bigc", SharedAccount: c.shared, root: c.root}
		as, env, err := m.account(c.owner)
		if c.refusal == "" && (err != nil || as != nil || !slices.Contains(env, "USER=bigc")) ||
			c.refusal != "" && (!errors.Is(err, fault.Denied) || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%+v: got %v, %v, %v", c, as, env, err)
		}
	}
}
