// Package hadooprpc is the server side of Hadoop RPC, version 9, with protobuf bodies.
// It frames calls, says who makes them, and runs those of one connection at the same
// time. What the calls mean is up to the Protocols that it is given.
package hadooprpc

import (
	"context"
	"net"
	"net/netip"

	"bigc/consensus/trust"
	"bigc/fs/proto"
)

// Server serves one port.
type Server struct {
	Gate Gate
	// Protocols are found by the name of their Java interface.
	Protocols map[string]Protocol
	// Exception returns the Java class and the message for a Method's error.
	Exception func(error) (class, message string)
	// Password returns the password of the token with this identifier. A client that
	// holds a token proves that it knows the password, and its calls then have the Token.
	Password func(identifier []byte) []byte
}

// Gate is the part of a trust.Gate that says who is calling.
type Gate interface {
	Identify(context.Context, net.Conn) (trust.Caller, error)
	As(caller trust.Caller, name string) (trust.Caller, error)
	Refused(trust.Socket, error)
}

// Protocol is a set of methods, by name.
type Protocol map[string]Method

// Method answers one call by appending to reply. It may keep neither c nor reply.
// Its context ends with the connection.
type Method func(ctx context.Context, c *Call, reply proto.Fields) (proto.Fields, error)

// Call is one request.
type Call struct {
	*Session
	Request []byte
	// A client that repeats a call, on any connection, sends the same Client and ID.
	Client []byte
	ID     int32
}

// Session is what all the calls of a connection share.
type Session struct {
	Caller trust.Caller
	From   netip.Addr
	// Token is the identifier of the token that the client proved it holds, if any.
	Token []byte
}

// Serve answers the calls on conn until the client hangs up or ctx ends.
func (s *Server) Serve(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c := newConnection(s, conn, cancel)
	if x, err := c.greet(ctx); err != nil {
		c.fail(x, err)
		return
	}
	c.serve(ctx)
}
