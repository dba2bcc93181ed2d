// Package api is the HTTP API's types and its client. The commands and the
// terminal view use nothing else.
//
// A call is a POST of JSON that is answered with JSON. A failure has a status of
// 400 or more and the body {"kind", "message"}.
package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
)

// Port serves the API, in clear and over TLS.
const Port = 7470

// Headers that every call may have.
const (
	// UserHeader asks to act as a user, and is refused if the caller may not.
	UserHeader = "Bigc-User"
	// LoginHeader is the client's own name, which counts only on a trusted network.
	LoginHeader = "Bigc-Login"
	// PeersHeader, in a response, lists other nodes to try if this one goes away.
	PeersHeader = "Bigc-Peers"
)

// Options say which cluster to talk to, and as whom.
type Options struct {
	Addr       string // a host, or host:port
	PortOffset int
	Token      string // needed from outside the cluster
	User       string
	Login      string
}

// Client talks to one node, and moves to another when that one cannot be dialled.
type Client struct {
	http   *http.Client
	header http.Header
	tls    *tls.Config

	mu    sync.Mutex
	addrs []string // the one in use comes first
}

// NewClient connects to nothing yet.
func NewClient(o Options) (*Client, error) {
	if strings.Contains(o.Addr, "/") {
		return nil, fault.Invalid.Errorf("%q is not an address: give a host, or host:port", o.Addr)
	}
	if _, _, err := net.SplitHostPort(o.Addr); err != nil {
		o.Addr = net.JoinHostPort(strings.Trim(o.Addr, "[]"), strconv.Itoa(Port+o.PortOffset))
	}
	c := &Client{addrs: []string{o.Addr}, header: http.Header{"Te": {"trailers"}}}
	for name, value := range map[string]string{UserHeader: o.User, LoginHeader: o.Login} {
		if value != "" {
			c.header.Set(name, url.PathEscape(value))
		}
	}
	if o.Token != "" {
		token, err := trust.ParseToken(o.Token)
		if err != nil {
			return nil, err
		}
		c.tls = token.TLS()
		c.header.Set("Authorization", "Bearer "+token.Reveal())
	}
	c.http = &http.Client{Transport: &http.Transport{
		DialContext: c.dial, DisableCompression: true, MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second,
	}}
	return c, nil
}

// Addr returns the node in use.
func (c *Client) Addr() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.addrs[0]
}

// Shun moves on to another node, if one is known. It is for a node that accepts
// connections and does not answer.
func (c *Client) Shun() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addrs = append(slices.Clone(c.addrs[1:]), c.addrs[0])
	c.http.CloseIdleConnections()
}

func (c *Client) dial(ctx context.Context, _, _ string) (conn net.Conn, first error) {
	c.mu.Lock()
	addrs := c.addrs
	c.mu.Unlock()
	for i, addr := range addrs {
		conn, err := c.dialNode(ctx, addr)
		if err == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.addrs = slices.Concat(addrs[i:], addrs[:i])
			return conn, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

func (c *Client) dialNode(ctx context.Context, addr string) (conn net.Conn, err error) {
	dialer := &net.Dialer{Timeout: 5 * time.Second}
	if c.tls == nil {
		conn, err = dialer.DialContext(ctx, "tcp", addr)
	} else {
		conn, err = (&tls.Dialer{NetDialer: dialer, Config: c.tls}).DialContext(ctx, "tcp", addr)
	}
	switch {
	case err == nil || errors.Is(err, fault.Unauthenticated):
		return conn, err
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, fault.Unreachable.Errorf(
			"no bigc node is running at %s: start one with `bigc dev` or `bigc serve`, or name another with --addr or BIGC_ADDR", addr)
	}
	return nil, fault.Unreachable.Errorf("cannot reach a bigc node at %s (%v): check the address, and that the port is open", addr, err)
}

// Stream makes a request whose body or response is not JSON. A failure status
// comes back as the error that it stands for. The caller closes the response's body.
func (c *Client) Stream(
	ctx context.Context, method, path string, query url.Values, body io.Reader, trailer http.Header,
) (*http.Response, error) {
	// dial chooses the node and does the TLS. "localhost" is a Host that any node accepts.
	target := url.URL{Scheme: "http", Host: "localhost", Path: path, RawQuery: query.Encode()}
	req, err := http.NewRequestWithContext(ctx, method, target.String(), body)
	if err != nil {
		return nil, err
	}
	req.Header, req.Trailer = c.header.Clone(), trailer
	if trailer != nil {
		req.ContentLength = -1 // only a chunked body can have one
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.cutOff(ctx, err)
	}
	c.learnPeers(resp.Header.Get(PeersHeader))
	if resp.StatusCode < http.StatusBadRequest {
		return resp, nil
	}
	defer resp.Body.Close()
	failure := &fault.Error{}
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(failure) != nil || failure.Kind == "" {
		return nil, fault.Unsupported.Errorf("%s answered %q, which no bigc node does: check the address", c.Addr(), resp.Status)
	}
	return nil, failure
}

func (c *Client) cutOff(ctx context.Context, err error) error {
	if failure, ok := errors.AsType[*fault.Error](err); ok {
		return failure
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return fault.Unreachable.Errorf("lost the connection to %s (%v): the request may or may not have taken effect", c.Addr(), err)
}

func (c *Client) learnPeers(list string) {
	if list == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	current := c.addrs[0]
	c.addrs = append([]string{current}, slices.DeleteFunc(strings.Split(list, ","), func(a string) bool { return a == current })...)
}

// Endpoint is the path of a call, with the types that go each way.
type Endpoint[Req, Resp any] string

// Call makes the call once. An error keeps its fault.Kind; after fault.Unreachable
// the call may or may not have taken effect.
func (e Endpoint[Req, Resp]) Call(ctx context.Context, c *Client, req Req) (resp Resp, err error) {
	body, err := json.Marshal(req)
	if err != nil {
		return resp, err
	}
	answer, err := c.Stream(ctx, http.MethodPost, string(e), nil, bytes.NewReader(body), nil)
	if err != nil {
		return resp, err
	}
	defer answer.Body.Close()
	if body, err = io.ReadAll(answer.Body); err != nil {
		return resp, c.cutOff(ctx, err)
	}
	if err := json.Unmarshal(body, &resp); err != nil {
		return resp, fault.Unsupported.Errorf("%s did not answer as a bigc node does (%v): check the address", c.Addr(), err)
	}
	return resp, nil
}

// None is the request or the response of a call that has none.
type None struct{}
