package nodemanager

import (
	"fmt"
	"os"
	"os/user"
	"strconv"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
	"bigc/sched/keeper"
)

// account returns whom a task of owner's runs as (nil for the node's own user),
// and the variables that describe that user.
func (m *Manager) account(owner trust.Caller) (*keeper.Account, []string, error) {
	as, name, home := (*keeper.Account)(nil), m.User, os.Getenv("HOME")
	if m.root {
		u, err := user.Lookup(owner.User)
		if err != nil {
			return nil, nil, fault.Denied.Errorf("it has no account named %q (add one there)", owner.User)
		}
		if as, err = credentials(u); err != nil {
			return nil, nil, fault.Denied.Errorf("the account %q is unusable there: %v", owner.User, err)
		}
		name, home = u.Username, u.HomeDir
	} else if owner.User != m.User && owner.User != "root" && !m.SharedAccount {
		return nil, nil, fault.Denied.Errorf(
			"it runs as %s and cannot switch to %s (run the node as root, or see --shared-account in `bigc serve --help`)", m.User, owner.User)
	}
	// A task of root's, or of the node's own user, is a superuser of the cluster.
	if owner.Claimed && (as == nil || as.UID == 0) {
		return nil, nil, fault.Denied.Errorf("tasks of %s are privileged there, so the name must be proved (set BIGC_TOKEN)", owner.User)
	}
	return as, []string{"USER=" + name, "LOGNAME=" + name, "HOME=" + home}, nil
}

func credentials(u *user.User) (*keeper.Account, error) {
	groups, err := u.GroupIds()
	if err != nil {
		return nil, err
	}
	var ids []uint32
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("id %q is not a number", text)
		}
		ids = append(ids, uint32(id))
	}
	return &keeper.Account{UID: ids[0], GID: ids[1], Groups: ids[2:]}, nil
}
