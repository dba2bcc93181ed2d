package front

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
	"bigc/node/api"
)

// client is an accepted connection, which turns out to be TLS or not at its first read.
type client struct {
	net.Conn
	config *tls.Config

	stream net.Conn
	secure bool
	held   []byte        // while corked
	caller *trust.Caller // once the gate has named it; HTTP/1 runs one request at a time
}

type clientKey struct{}

func clientOf(r *http.Request) *client { return r.Context().Value(clientKey{}).(*client) }

type clientListener struct {
	net.Listener
	config *tls.Config
}

func (l clientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &client{Conn: conn, config: l.config}, nil
}

func (c *client) Read(p []byte) (int, error) {
	if c.stream == nil {
		const tlsHandshake = 0x16 // no HTTP method starts with it
		r := bufio.NewReaderSize(c.Conn, 16)
		first, err := r.Peek(1)
		if err != nil {
			return 0, err
		}
		if c.stream, c.secure = (peeked{c.Conn, r}), first[0] == tlsHandshake; c.secure {
			c.stream = tls.Server(c.stream, c.config)
		}
	}
	return c.stream.Read(p)
}

func (c *client) Write(p []byte) (int, error) {
	switch {
	case c.held != nil && len(c.held)+len(p) <= cap(c.held):
		c.held = append(c.held, p...)
		return len(p), nil
	case len(c.held) > 0:
		both := net.Buffers{c.held, p}
		c.held = c.held[:0]
		if _, err := both.WriteTo(c.Conn); err != nil {
			return 0, err
		}
		return len(p), nil
	case c.stream == nil:
		return c.Conn.Write(p)
	}
	return c.stream.Write(p)
}

// cork holds small writes back until the next large one. net/http sends each chunk's
// length with its first 4 KiB, which would wake the reader twice for every chunk.
func (c *client) cork() (uncork func()) {
	if c.secure {
		return func() {}
	}
	c.held = make([]byte, 0, 4<<10)
	return func() {
		if len(c.held) > 0 {
			_, _ = c.Conn.Write(c.held) // the next write fails too
		}
		c.held = nil
	}
}

// CloseWrite lets net/http deliver an early refusal to a client that is still sending.
func (c *client) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }

type peeked struct {
	net.Conn
	r *bufio.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.r.Read(b) }

// refuseBrowsers keeps a web page from using the identity of the user who views it:
// from another origin, or under a name of its own that it points at this host.
func refuseBrowsers(r *http.Request) error {
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header.Get("Origin") != "" || (site != "" && site != "none") {
		return fault.Denied.Errorf("requests from web pages are refused")
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || clientOf(r).secure {
		return nil // a browser does not accept this node's certificate for any name
	}
	if own, _ := os.Hostname(); strings.EqualFold(host, own) {
		return nil
	}
	return fault.Denied.Errorf("this node is not called %.100q: use its IP address", host)
}

// tokenCheck names the user of a token.
type tokenCheck func(context.Context, trust.Token) (user string, err error)

// admit returns who is behind a request, before any name that it claims.
func (s *Server) admit(r *http.Request, check tokenCheck) (trust.Caller, error) {
	caller, err := s.authenticate(r, check)
	if err != nil {
		s.gate.Refused(trust.SocketOf(clientOf(r)), err)
		return caller, err
	}
	return caller, clientOf(r).SetDeadline(time.Time{}) // a file takes as long as it takes
}

func (s *Server) identify(r *http.Request, check tokenCheck) (trust.Caller, error) {
	caller, err := s.admit(r, check)
	if err != nil {
		return caller, err
	}
	name := r.Header.Get(api.UserHeader)
	if name == "" && caller.Claimed {
		name = r.Header.Get(api.LoginHeader)
	}
	if name, err = url.PathUnescape(name); err != nil {
		return trust.Caller{}, fault.Invalid.Errorf("read the user's name: %v", err)
	}
	return s.gate.As(caller, name)
}

func (s *Server) authenticate(r *http.Request, check tokenCheck) (trust.Caller, error) {
	if r.Header.Get("Authorization") != "" {
		token, err := bearer(r, trust.UserToken)
		if err != nil {
			return trust.Caller{}, err
		}
		user, err := check(r.Context(), token)
		if err != nil {
			return trust.Caller{}, err
		}
		return trust.Named(user), nil
	}
	// In clear, a browser says where a GET comes from only to loopback. A page cannot hide this header.
	if strings.HasPrefix(r.UserAgent(), "Mozilla/") && r.Header.Get("Sec-Fetch-Site") == "" {
		return trust.Caller{}, fault.Denied.Errorf("this may come from a web page, so it is refused: use curl, or browse to 127.0.0.1 on the node")
	}
	c := clientOf(r)
	if c.caller == nil {
		caller, err := s.gate.Who(r.Context(), trust.SocketOf(c))
		if err != nil {
			return caller, err
		}
		c.caller = &caller
	}
	return *c.caller, nil
}

func bearer(r *http.Request, kind trust.TokenKind) (trust.Token, error) {
	if !clientOf(r).secure {
		return trust.Token{}, fault.Unauthenticated.Errorf("a token is accepted only over TLS: use https, and revoke one that was sent in clear")
	}
	token, err := trust.ParseToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	switch {
	case err != nil || token.Kind == kind:
		return token, err
	case kind == trust.JoinToken:
		return token, fault.Unauthenticated.Errorf("that is a user's token: make one for joining with `bigc token create --join`")
	}
	return token, fault.Unauthenticated.Errorf("that is a join token: unset BIGC_TOKEN, or set it from `bigc token create --user NAME`")
}
