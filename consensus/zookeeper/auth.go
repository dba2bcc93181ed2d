package zookeeper

import (
	"strings"

	"bigc/consensus/coordinator"
	"bigc/consensus/sasl"
	"bigc/consensus/znode"
)

// These replies may be sent before a client has restored its watches. It would keep
// a zxid from one, and then miss events.
const noZxid = 0

func (c *conn) replyAuth(req *request, b *body) error {
	err := c.session.Authenticate(b.scheme, b.credentials)
	c.out.end(c.out.begin(req.xid, noZxid, codeOf(err)))
	return err
}

// replySASL answers a client's first token, which is empty, with a challenge, and
// its second with a verdict.
func (c *conn) replySASL(t *znode.Tree, req *request, token []byte) error {
	if c.login == nil {
		c.login = sasl.Begin(coordinator.LoginRealm)
		c.out.end(appendBuffer(c.out.begin(req.xid, noZxid, codeOK), c.login.Challenge()))
		return nil
	}
	user, proof, err := c.login.Verify(token, t.Secret)
	if err == nil {
		c.session.LogIn(user)
	}
	// Java's client reads a token even from a refusal.
	c.out.end(appendBuffer(c.out.begin(req.xid, noZxid, codeOf(err)), proof))
	return err
}

func (c *conn) replyWhoAmI(t *znode.Tree, req *request) {
	who := c.session.Who()
	ids := [][2]string{{"ip", who.Addr.String()}}
	for _, digest := range who.Digests {
		user, _, _ := strings.Cut(digest, ":")
		ids = append(ids, [2]string{"digest", user})
	}
	if who.Login != "" {
		ids = append(ids, [2]string{"sasl", who.Login})
	}
	b := appendInt(c.out.begin(req.xid, t.Zxid(), codeOK), len(ids))
	for _, id := range ids {
		b = appendString(appendString(b, id[0]), id[1])
	}
	c.out.end(b)
}
