package group

import (
	"context"
	"errors"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
)

const (
	// patience is how long a call goes on looking for a leader.
	patience = 30 * time.Second
	// A try that lasted this long was being served, and the search starts afresh.
	servedFor = 10 * time.Second
	// askTimeout bounds a question to a node that may be frozen.
	askTimeout = time.Second
	// watchAfter spares the calls that are answered at once a goroutine to watch them.
	watchAfter = 20 * time.Millisecond
)

// atLeader repeats try until it has reached a leader.
func (g *Group) atLeader(ctx context.Context, try func(context.Context, peer.ID) error) error {
	giveUp := time.Now().Add(patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, tick) {
		changed := g.Changed()
		if leader := g.Leader(ctx); leader != 0 {
			began := time.Now()
			err := g.tryLeader(ctx, leader, try)
			if !errors.Is(err, fault.NotLeader) && !errors.Is(err, fault.Unreachable) {
				return err
			}
			g.setHint(leader, 0)
			if time.Since(began) > servedFor {
				giveUp = time.Now().Add(patience)
			}
		}
		if time.Now().After(giveUp) {
			return fault.Unavailable.Errorf("no %s has been elected for %s, as too few voters can be reached: "+
				"see `bigc status`, and start the nodes that are down", g.Name, patience)
		}
		select {
		case <-changed:
		case <-time.After(pause):
		case <-g.life.Done():
			return g.stopped()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// tryLeader cuts a try short once there is reason to think that the leader is
// another. A frozen or cut-off leader would otherwise hold the call for ever.
func (g *Group) tryLeader(ctx context.Context, leader peer.ID, try func(context.Context, peer.ID) error) error {
	if leader == g.id {
		return try(ctx, leader) // which ends with the reign
	}
	tryCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(watchAfter, func() {
		defer cancel()
		for {
			changed, gossip := g.Changed(), g.Transport.Book().Changed()
			var again <-chan time.Time
			if g.Status().Leader != leader {
				// Without Raft's word for it, keep checking on a leader that gossip doubts.
				if node, _ := g.Transport.Book().Node(leader); !node.Alive || g.Status().Replica {
					if g.askVoters(tryCtx) != leader {
						return
					}
					again = time.After(askTimeout)
				}
			}
			select {
			case <-changed:
			case <-gossip:
			case <-again:
			case <-g.life.Done():
				return
			case <-tryCtx.Done():
				return
			}
		}
	}).Stop()
	err := try(tryCtx, leader)
	if err != nil && tryCtx.Err() != nil && ctx.Err() == nil {
		return fault.NotLeader
	}
	return err
}

// Leader returns the node that is thought to lead, or 0. Where Raft cannot say, as
// on a node without a replica, the voters are asked and their answer is remembered.
func (g *Group) Leader(ctx context.Context) peer.ID {
	if leader := g.status.Load().Leader; leader != 0 {
		return leader
	}
	g.mu.Lock()
	leader := g.hint
	g.mu.Unlock()
	if leader == 0 {
		leader = g.askVoters(ctx)
		g.setHint(0, leader)
	}
	return leader
}

func (g *Group) setHint(from, to peer.ID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hint == from {
		g.hint = to
	}
}

// askVoters returns the first node to say that it leads, or 0. Only a node's word
// for itself counts, as a follower goes on naming a leader that has frozen.
func (g *Group) askVoters(ctx context.Context) peer.ID {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	nodes := g.Transport.Book().Nodes()
	answers, asked := make(chan peer.ID, len(nodes)), 0
	for _, node := range nodes {
		if node.Voter || node.Learner {
			asked++
			go func() {
				s, _ := g.StatusAt(ctx, node.ID)
				if s.Leader != node.ID {
					s.Leader = 0
				}
				answers <- s.Leader
			}()
		}
	}
	for range asked {
		changed := g.Changed()
		if leader := g.status.Load().Leader; leader != 0 {
			return leader
		}
		select {
		case leader := <-answers:
			if leader != 0 {
				return leader
			}
		case <-changed:
		}
	}
	return g.status.Load().Leader
}

// StatusAt returns what another node knows of the group.
func (g *Group) StatusAt(ctx context.Context, node peer.ID) (Status, error) {
	return g.statusMethod().Call(ctx, g.Transport, node, struct{}{})
}

func (g *Group) statusMethod() peer.Method[struct{}, Status] {
	return peer.Method[struct{}, Status](g.service("status"))
}
