package coordinator

import (
	"context"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/sasl"
	"bigc/consensus/trust"
	"bigc/consensus/znode"
)

// LoginRealm is the SASL realm that ZooKeeper's clients expect.
const LoginRealm = "zk-sasl-md5"

var (
	loginSet  = group.Write[login, struct{}]("znode.login.set")
	loginList = group.Query[struct{}, []string]("znode.login.list")
)

type login struct {
	User   string
	Secret []byte
}

// SetLogin adds a SASL user or changes the password, of which only a hash is kept.
// Like the other calls on logins it is for superusers, and leaves alone the
// connections that have logged in already.
func (t *Tree) SetLogin(ctx context.Context, caller trust.Caller, user, password string) error {
	if password == "" {
		return fault.Invalid.Errorf("the password is empty: give one")
	}
	_, err := loginSet.Do(ctx, t.group, caller, login{user, sasl.Secret(user, LoginRealm, password)})
	return err
}

// RemoveLogin removes a SASL user.
func (t *Tree) RemoveLogin(ctx context.Context, caller trust.Caller, user string) error {
	_, err := loginSet.Do(ctx, t.group, caller, login{User: user})
	return err
}

// Logins lists the SASL users in order.
func (t *Tree) Logins(ctx context.Context, caller trust.Caller) ([]string, error) {
	return loginList.Do(ctx, t.group, caller, struct{}{})
}

func decideLogin(_ context.Context, c group.Call, l login) ([]byte, error) {
	return znode.SetLogin(l.User, l.Secret), c.Caller.NeedSuper("change ZooKeeper's SASL users")
}

func (t *Tree) serveLogins(ctx context.Context, c group.Call, _ struct{}) (users []string, err error) {
	if err = c.Caller.NeedSuper("list ZooKeeper's SASL users"); err != nil {
		return nil, err
	}
	if err = t.group.Sync(ctx); err == nil {
		t.group.View(func() { users = t.znodes.Logins() })
	}
	return users, err
}
