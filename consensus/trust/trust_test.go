package trust

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
	"time"

	"bigc/consensus/fault"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func member(t *testing.T, a Authority, name string, issued time.Time) *Credentials {
	t.Helper()
	key, err := NewKey()
	check(t, err)
	public, err := key.Public()
	check(t, err)
	grant, err := a.Issue(name, public, issued)
	check(t, err)
	creds, err := NewCredentials(key, grant)
	check(t, err)
	return creds
}

// connected returns the two ends of a loopback connection.
func connected(t *testing.T) (client, server net.Conn) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	client, err = net.Dial("tcp", l.Addr().String())
	check(t, err)
	server, err = l.Accept()
	check(t, err)
	t.Cleanup(func() {
		client.Close()
		server.Close()
	})
	return client, server
}

func handshake(t *testing.T, client, server *tls.Config) error {
	c, s := connected(t)
	served := make(chan error)
	go func() { served <- tls.Server(s, server).Handshake() }()
	return errors.Join(tls.Client(c, client).Handshake(), <-served)
}

func TestOnlyTheNamedMemberOfTheSameClusterConnects(t *testing.T) {
	ours, err := NewAuthority()
	check(t, err)
	theirs, err := NewAuthority()
	check(t, err)
	now := time.Now()
	a, b := member(t, ours, "a", now), member(t, ours, "b", now)
	foreign, expired := member(t, theirs, "b", now), member(t, ours, "c", now.Add(-CertificateTerm-time.Hour))
	// It shows our authority's certificate, which is public, beside a leaf of its own.
	impostor := member(t, theirs, "b", now)
	impostor.cert.Load().Certificate[1] = ours.Cert
	token := NewToken(UserToken, a.Pin)

	for name, c := range map[string]struct {
		client, server *tls.Config
		ok             bool
	}{
		"members":                {a.ClientTLS("b"), b.ServerTLS(), true},
		"another member answers": {a.ClientTLS("c"), b.ServerTLS(), false},
		"foreign server":         {a.ClientTLS("b"), foreign.ServerTLS(), false},
		"foreign client":         {foreign.ClientTLS("b"), b.ServerTLS(), false},
		"expired client":         {expired.ClientTLS("b"), b.ServerTLS(), false},
		"token at the front":     {token.TLS(), b.FrontTLS(), true},
		"token as a peer":        {token.TLS(), b.ServerTLS(), false},
		"token elsewhere":        {token.TLS(), foreign.FrontTLS(), false},
		"token at an impostor":   {token.TLS(), impostor.FrontTLS(), false},
	} {
		if err := handshake(t, c.client, c.server); (err == nil) != c.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if a.Secret("x") != b.Secret("x") || a.Secret("x") == a.Secret("y") || a.Secret("x") == foreign.Secret("x") {
		t.Error("secrets must be the same within a cluster and a purpose, and only then")
	}
}

func FuzzParseToken(f *testing.F) {
	f.Add(NewToken(JoinToken, Pin{1}).Reveal())
	f.Add(" " + NewToken(UserToken, Pin{2}).Reveal() + "\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		token, err := ParseToken(text)
		if err != nil {
			return
		}
		if again, err := ParseToken(token.Reveal()); again != token || err != nil {
			t.Errorf("%q did not survive: %v", text, err)
		}
	})
}

func TestWhoMayGoByAnotherName(t *testing.T) {
	gate := NewGate(nil, Policy{Proxies: map[string][]string{"hue": {"alice", "root"}}})
	claimed := Caller{User: Nobody, Claimed: true}
	for _, c := range []struct {
		caller Caller
		name   string
		want   error
	}{
		{System, "alice", nil},
		{Caller{User: "bob"}, "bob", nil},
		{Caller{User: "bob"}, "alice", fault.Denied},
		{Caller{User: "hue"}, "alice", nil},
		{Caller{User: "hue"}, "bob", fault.Denied},
		{Caller{User: "hue"}, "root", fault.Denied},
		{claimed, "alice", nil},
		{claimed, "root", fault.Denied},
		{claimed, "../alice", fault.Invalid},
		{claimed, "..", fault.Invalid},
		{System, "a\x1b[2J", fault.Invalid},
	} {
		got, err := gate.As(c.caller, c.name)
		if !errors.Is(err, c.want) || (err == nil && (got.User != c.name || got.Super || got.Claimed != c.caller.Claimed)) {
			t.Errorf("%s as %q: got %+v, %v; want %v", c.caller.User, c.name, got, err, c.want)
		}
	}
}
