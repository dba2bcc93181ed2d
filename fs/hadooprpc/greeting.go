package hadooprpc

import (
	"context"
	"io"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
	"bigc/fs/proto"
)

// What a client that is not yet admitted may take.
const (
	maxGreeting  = 16 << 10
	greetingTime = 30 * time.Second
)

// greet reads all that comes before the first call, and fills in the session.
// On failure it may return the frame that is to be answered.
func (c *connection) greet(ctx context.Context) (*exchange, error) {
	caller, refusal := c.Gate.Identify(ctx, c.conn)
	if err := c.conn.SetDeadline(time.Now().Add(greetingTime)); err != nil {
		return nil, err
	}
	x, err := c.readPreamble()
	if err == nil && x.ID == saslCall && refusal == nil {
		x, err = c.authenticate(x)
	}
	switch {
	case err != nil:
		return x, err
	case x.ID == saslCall && refusal != nil:
		return x, unauthorized(refusal)
	case x.ID != contextCall:
		return x, fatal(codeBadHeader, "call %d came before the connection's context", x.ID)
	}
	// The real user that a proxy names is one more claim. The gate knows who is calling.
	var name string
	if err := x.decode(proto.Into{2: proto.Into{1: &name}.Decode}); err != nil {
		return nil, err
	}
	if refusal == nil {
		if c.session.Caller, refusal = c.Gate.As(caller, name); refusal != nil {
			c.Gate.Refused(trust.SocketOf(c.conn), refusal)
		}
	}
	if refusal != nil {
		return nil, c.turnAway(unauthorized(refusal))
	}
	return nil, c.conn.SetDeadline(time.Time{})
}

// turnAway answers the first few calls with e, as some clients show only the answer
// to a call, and rclone ignores that to its first.
func (c *connection) turnAway(e *exception) error {
	for range 4 {
		x, err := c.readCall(maxGreeting)
		if err != nil {
			break
		}
		c.send(x, e)
		_ = c.conn.SetDeadline(time.Now().Add(lingerTime)) // it fails only on a closed connection
	}
	return e
}

// readPreamble returns the first frame. That tells, as the preamble does, whether SASL follows.
func (c *connection) readPreamble() (*exchange, error) {
	var preamble [7]byte // "hrpc", version, service class, auth protocol
	if _, err := io.ReadFull(c.in, preamble[:]); err != nil {
		return nil, err
	}
	if string(preamble[:4]) != "hrpc" {
		return nil, fault.Invalid.Errorf("not Hadoop RPC")
	}
	if preamble[4] != version {
		return nil, &exception{codeVersion, "org.apache.hadoop.ipc.RPC$VersionMismatch", "bigc speaks version 9 of Hadoop RPC: use a client of Hadoop 2.2 or later"}
	}
	return c.readFrame(maxGreeting)
}
