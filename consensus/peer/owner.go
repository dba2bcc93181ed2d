package peer

import (
	"context"
	"net/netip"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
)

var socketOwner = Method[trust.Socket, trust.Caller]("peer.owner")

// Gate returns the gate for this node's client ports, and answers the questions
// that other members' gates ask about this host's sockets. Call it before Serve.
func (t *Transport) Gate(policy trust.Policy) *trust.Gate {
	socketOwner.Serve(t, func(_ context.Context, _ ID, s trust.Socket) (trust.Caller, error) { return trust.Owner(s) })
	t.gate = trust.NewGate(members{t}, policy)
	return t.gate
}

type members struct{ t *Transport }

func (m members) At(ip netip.Addr) bool {
	return slices.ContainsFunc(m.t.book.Nodes(), func(n Node) bool { return n.IP == ip })
}

func (m members) Owner(ctx context.Context, s trust.Socket) (caller trust.Caller, err error) {
	err = fault.NotFound
	for _, n := range m.t.book.Nodes() { // a wiped host is listed under its old ID too
		if n.IP == s.Client.Addr() {
			if caller, err = socketOwner.Call(ctx, m.t, n.ID, s); err == nil {
				break
			}
		}
	}
	return caller, err
}
