package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
)

const (
	joinNode     = group.Write[joinChange, struct{}]("node.join")
	registerNode = group.Write[Member, struct{}]("node.register")
	removeNode   = group.Write[peer.ID, struct{}]("node.remove")
	drainNode    = group.Write[drainChange, struct{}]("node.drain")
	certifyNode  = group.Query[peer.ID, trust.Grant]("node.certify")
)

// Admission is all that a new node needs to take part.
type Admission struct {
	Grant  trust.Grant `cbor:"1,keyasint"`
	Roster Roster      `cbor:"2,keyasint"`
}

// Join admits a node that holds a valid join token.
func (c *Coordinator) Join(ctx context.Context, token trust.Token, m Member) (a Admission, err error) {
	if _, err := joinNode.Do(ctx, c.group, trust.System, joinChange{m, token.Hash()}); err != nil {
		return a, err
	}
	if a.Grant, err = certifyNode.Do(ctx, c.group, trust.System, m.Node.ID); err != nil {
		return a, err
	}
	slog.Info("a node joined", "node", m.Node.IP, "id", m.Node.ID, "rack", m.Node.Rack)
	a.Roster, err = c.Latest(ctx)
	return a, err
}

// Remove takes a node out of the cluster for good, and returns once it is out.
func (c *Coordinator) Remove(ctx context.Context, caller trust.Caller, id peer.ID) error {
	if _, err := removeNode.Do(ctx, c.group, caller, id); err != nil {
		return err
	}
	book := c.Transport.Book()
	book.Await(ctx, func() bool { return book.Removed(id) })
	return ctx.Err()
}

// SetDraining begins or undoes a node's drain. This node's book shows it on return.
func (c *Coordinator) SetDraining(ctx context.Context, caller trust.Caller, id peer.ID, draining bool) error {
	_, err := drainNode.Do(ctx, c.group, caller, drainChange{id, draining})
	if err == nil {
		_, err = c.Latest(ctx)
	}
	return err
}

func (c *Coordinator) serveMembers() {
	drainNode.Serve(c.group, func(_ context.Context, call group.Call, d drainChange) ([]byte, error) {
		return change{Drain: &d}.encode(), call.Caller.NeedSuper("drain nodes")
	})
	joinNode.Serve(c.group, func(ctx context.Context, _ group.Call, j joinChange) ([]byte, error) {
		// Checked here as well, so that a stranger cannot make the log grow.
		return change{Join: &j}.encode(), c.read(ctx, func(r *registry) error {
			if _, err := r.checkToken(time.Now(), trust.JoinToken, j.Token); err != nil {
				return err
			}
			_, err := r.authority.Issue(j.Member.Node.ID.String(), j.Member.PublicKey, time.Now())
			return err
		})
	})
	registerNode.Serve(c.group, func(_ context.Context, call group.Call, m Member) ([]byte, error) {
		m.Node.ID = call.From
		return change{Register: &m}.encode(), nil
	})
	removeNode.Serve(c.group, func(_ context.Context, call group.Call, id peer.ID) ([]byte, error) {
		if err := call.Caller.NeedSuper("remove nodes"); err != nil {
			return nil, err
		}
		roster, _ := c.committed()
		return change{Leave: id}.encode(), checkRemoval(roster, id, c.alive)
	})
	certifyNode.Serve(c.group, func(_ context.Context, _ group.Call, id peer.ID) (trust.Grant, error) {
		return c.certify(id)
	})
}

// checkRemoval refuses a removal that the remaining voters could not survive. It may
// change roster.
func checkRemoval(roster Roster, id peer.ID, alive func(peer.ID) bool) error {
	m := roster.Member(id)
	if m == nil {
		return fault.NotFound.Errorf("there is no node %s: see `bigc node ls`", id)
	}
	if m.Leaving = true; !m.Node.Voter {
		return nil
	}
	voters := planVoters(roster, alive).Voters
	up := len(slices.DeleteFunc(slices.Clone(voters), func(id peer.ID) bool { return !alive(id) }))
	switch {
	case slices.Contains(voters, id):
		return fault.Conflict.Errorf("%s is a voter, and no live node can take over from it: join or start another node first", m.Node.IP)
	case 2*up <= len(voters):
		return fault.Conflict.Errorf("without %s only %d of %d voters would be up, which is no quorum: start or remove the dead ones first",
			m.Node.IP, up, len(voters))
	}
	return nil
}

// certify issues a member's certificate from the local replica.
func (c *Coordinator) certify(id peer.ID) (grant trust.Grant, err error) {
	c.group.View(func() {
		r := &c.Machine.registry
		if m := r.roster.Member(id); m == nil {
			err = fault.NotFound.Errorf("there is no node %s", id)
		} else {
			grant, err = r.authority.Issue(id.String(), m.PublicKey, time.Now())
		}
	})
	return grant, err
}

// register tells the cluster this node's address, rack and version.
func (c *Coordinator) register(ctx context.Context) error {
	for {
		_, err := registerNode.Do(ctx, c.group, trust.System, c.Self)
		if ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, fault.Denied) {
			return ErrRemoved // only its kind has crossed the network
		}
		if !errors.Is(err, fault.Unavailable) {
			return err
		}
		slog.Warn("waiting for the cluster", "why", err)
	}
}

// renew replaces this node's certificate half-way through its term.
func (c *Coordinator) renew(ctx context.Context) error {
	for {
		if time.Until(c.Credentials.Certificate().NotAfter) < trust.CertificateTerm/2 {
			// A voter needs no quorum for this, so a cluster that was off for a year still starts.
			grant, err := c.certify(c.Self.Node.ID)
			if err != nil {
				grant, err = certifyNode.Do(ctx, c.group, trust.System, c.Self.Node.ID)
			}
			if err == nil {
				if err := errors.Join(c.SaveGrant(grant), c.Credentials.Renew(grant)); err != nil {
					return err
				}
			} else if ctx.Err() == nil {
				slog.Warn("could not renew this node's certificate; if it has expired, start the node with --join and a join token",
					"expires", c.Credentials.Certificate().NotAfter, "why", err)
			}
		}
		if !peer.Pause(ctx, time.Hour) {
			return nil
		}
	}
}
