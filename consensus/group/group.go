// Package group runs one Raft group over a state.Machine.
//
// Commands are batched into entries, and entries into one fdatasync. The machine
// lives in memory; its changed records are checkpointed into bbolt in the
// background, after which the log before them is dropped. A snapshot is a copy of
// the checkpoint file.
//
// Every node has a Group, even where it holds no replica. On a replica, Submit
// applies commands in order and exactly once. On any node, a Query or a Write
// reaches the role that runs on the leader (see Lead), and a Read is linearizable.
//
// No goroutine owns Raft's state. Whoever has news for it takes the lock in drive,
// which only queues the resulting work. The disk and the machine each have their
// own goroutine, so neither a slow sync nor a long command delays a heartbeat.
package group

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"golang.org/x/sync/errgroup"

	"bigc/consensus/peer"
	"bigc/consensus/state"
)

const (
	tick          = 100 * time.Millisecond
	electionTicks = 8 // a silent leader is replaced after 0.8 to 1.6 s
)

// Config says which group this is and where it lives.
type Config struct {
	Name      string
	Dir       string
	Transport *peer.Transport
	Machine   state.Machine
	// Boot must be higher each time the node starts. It tells this process's
	// proposals from those that an earlier one left in the log.
	Boot uint64
	Era  Era
	// Unwatched says that nothing waits on a follower's machine but Sync, so news of a
	// commit can travel with the next message, at most a heartbeat later.
	Unwatched bool
	// CheckpointBytes is the growth of the log that brings a checkpoint. Tests lower it.
	CheckpointBytes int
}

// Group is one node's part in a Raft group.
type Group struct {
	Config
	id     peer.ID
	prefix string
	store  *store
	log    *memoryLog

	replica  replica
	proposer proposer
	stamps   stamper
	// By the name of a call: its handler, and for a Read its function.
	handlers, readers sync.Map

	appends     *queue[*pb.Message]
	applies     *queue[func() error]
	checkpoints *queue[checkpoint]

	life context.Context // ends with Run
	end  context.CancelFunc
	wg   sync.WaitGroup // links and campaigns

	status            atomic.Pointer[Status]
	reign             atomic.Pointer[Reign]
	changed, applied  signal
	checkpointed      signal
	writingSince      atomic.Pointer[time.Time] // nil while the disk is idle
	writes, writeTime atomic.Int64

	mu        sync.Mutex
	raft      *raft.RawNode
	conf      *pb.ConfState
	restored  uint64 // index of the last snapshot that Raft accepted
	progress  position
	reads     reads
	links     map[peer.ID]*link
	hint      peer.ID // the leader that a voter last named, for a node that cannot tell
	silence   int     // ticks since the leader was last heard
	resigning bool
}

// position is a place in the log.
type position struct{ index, term uint64 }

// Status is what a node knows of the group.
type Status struct {
	Leader   peer.ID // 0 if none is known here
	Term     uint64
	Replica  bool // this node is a voter or a learner
	Voters   []peer.ID
	Learners []peer.ID
	Applied  uint64
}

// Open loads the group from its directory. An empty one holds no replica, until
// the leader adds this node or unless Found was called.
func Open(cfg Config) (*Group, error) {
	if cfg.CheckpointBytes == 0 {
		cfg.CheckpointBytes = defaultCheckpointBytes
	}
	g := &Group{
		Config: cfg, id: cfg.Transport.Self().ID, log: newMemoryLog(),
		appends: newQueue[*pb.Message](), applies: newQueue[func() error](), checkpoints: newQueue[checkpoint](),
		links: map[peer.ID]*link{}, prefix: cfg.Name + cfg.Era.Suffix() + ".",
	}
	g.life, g.end = context.WithCancel(context.Background())
	g.proposer.init(g.id, cfg.Boot)
	if err := g.load(); err != nil {
		return nil, fmt.Errorf("open the %s group in %s: %w", cfg.Name, cfg.Dir, err)
	}
	g.publish()
	cfg.Transport.Handle(g.service("raft"), g.receive)
	cfg.Transport.Handle(g.service("snapshot"), g.receiveSnapshot)
	cfg.Transport.Handle(g.service("backup"), g.sendBackup)
	g.serveMembership()
	return g, nil
}

func (g *Group) load() (err error) {
	if g.store, err = openStore(g.Dir); err != nil {
		return err
	}
	if err := g.loadMachine(g.store.checkpointPath()); err != nil {
		return err
	}
	head := g.replica.head
	hard, entries, err := g.store.openLog(head)
	if err != nil {
		return err
	}
	g.conf, g.progress = head.confState(), position{head.Index, head.Term}
	if err := g.log.reset(head, hard, entries); err != nil {
		return err
	}
	g.raft, err = raft.NewRawNode(&raft.Config{
		ID: uint64(g.id), Storage: g.log, Applied: head.Index, Logger: raftLogger(g.Name),
		ElectionTick: electionTicks, HeartbeatTick: 1,
		PreVote: true, CheckQuorum: true, StepDownOnRemoval: true, AsyncStorageWrites: true,
		MaxSizePerMsg: 1 << 20, MaxCommittedSizePerReady: 16 << 20,
		MaxInflightMsgs: 256, MaxInflightBytes: 32 << 20,
	})
	return err
}

// service names all of the group's traffic, so groups of two eras never hear each other.
func (g *Group) service(kind string) string { return g.prefix + kind }

// Run takes part in the group until ctx ends, or until the disk fails.
func (g *Group) Run(ctx context.Context) error {
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error { return g.appends.serve(ctx, func(ms []*pb.Message) error { return g.append(ctx, ms) }) })
	work.Go(func() error { return g.applies.serve(ctx, runAll) })
	work.Go(func() error { return g.checkpoints.serve(ctx, g.writeCheckpoints) })
	work.Go(func() error { return g.propose(ctx) })
	work.Go(func() error {
		g.drive(g.begin)
		for ticker := time.Tick(tick); ; {
			select {
			case <-ticker:
				g.drive(g.tick)
			case <-ctx.Done():
				return nil
			}
		}
	})
	err := work.Wait()

	g.mu.Lock()
	g.end()
	g.mu.Unlock()
	g.changed.fire() // calls may be waiting for a reign to begin
	g.wg.Wait()
	g.replica.Lock()
	g.proposer.stop(g.stopped())
	g.replica.Unlock()
	g.store.close()
	if err != nil {
		return fmt.Errorf("the %s group stopped: %w", g.Name, err)
	}
	return nil
}

func runAll(steps []func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) tick() {
	g.raft.Tick()
	g.proposer.tick()
	g.tickReads()
	g.releaseHeld()
	g.leaveStuckDisk()
	g.forgetSilentLeader()
}

// drive runs change under Raft's lock, and hands out the work that results.
func (g *Group) drive(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() != nil {
		return
	}
	change()
	g.handOut()
}

// handOut passes on all the work that Raft has. The lock is held.
func (g *Group) handOut() {
	for g.raft.HasReady() {
		ready := g.raft.Ready()
		if !raft.IsEmptySnap(ready.Snapshot) {
			g.restored, g.conf = ready.Snapshot.GetMetadata().GetIndex(), ready.Snapshot.GetMetadata().GetConfState()
		}
		// The goroutine that was woken last runs first, and a send should not wait behind a sync.
		if i := slices.IndexFunc(ready.Messages, func(m *pb.Message) bool { return m.GetTo() == raft.LocalAppendThread }); i > 0 {
			g.route(ready.Messages[i])
			ready.Messages = slices.Concat(ready.Messages[:i], ready.Messages[i+1:])
		}
		var canvass []*pb.Message
		for _, m := range ready.Messages {
			if m.GetType() == pb.MsgVote {
				canvass = append(canvass, m)
			} else {
				g.route(m)
			}
		}
		// Raft would ask at once, and the others' votes alone can elect this node. If it
		// then crashed with the term unwritten, it could lead the same term again.
		if len(canvass) > 0 {
			g.appends.push(&pb.Message{Responses: canvass})
		}
		if ready.SoftState != nil || ready.Snapshot != nil || ready.GetTerm() > g.status.Load().Term {
			g.publish()
		}
		g.answerReads(ready.ReadStates)
	}
}

// route passes on one message from Raft. The lock is held.
func (g *Group) route(m *pb.Message) {
	switch to := m.GetTo(); {
	case to == raft.LocalAppendThread && len(m.GetResponses()) == 0:
		g.appends.add(m) // a new commit index, for which nothing waits
	case to == raft.LocalAppendThread:
		g.appends.push(m)
	case to == raft.LocalApplyThread:
		g.applies.push(func() error { return g.apply(m) })
	case to == uint64(g.id):
		_ = g.raft.Step(m) // refused only if this node has just been removed
	case m.GetType() == pb.MsgSnap:
		g.wg.Go(func() { g.sendSnapshot(m) })
	default:
		g.send(m)
	}
}

// publish makes a change of leader or members known. The lock is held.
func (g *Group) publish() {
	basic := g.raft.BasicStatus()
	now := &Status{
		Leader: peer.ID(basic.Lead), Term: basic.GetTerm(),
		Voters:   ids(g.conf.GetVoters(), g.conf.GetVotersOutgoing()),
		Learners: ids(g.conf.GetLearners()),
	}
	now.Replica = slices.Contains(now.Voters, g.id) || slices.Contains(now.Learners, g.id)
	if r := g.reign.Load(); r != nil && (now.Leader != g.id || now.Term != r.Fence.Term) {
		r.depose()
		g.reign.Store(nil)
	}
	old := g.status.Swap(now)
	if old != nil && now.Leader != 0 && (now.Leader != old.Leader || now.Term != old.Term) {
		g.proposer.resend()
		g.askRead()
	}
	g.changed.fire()
}

func ids(sets ...[]uint64) (all []peer.ID) {
	for _, id := range slices.Concat(sets...) {
		all = append(all, peer.ID(id))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Status returns what this node knows now. It never blocks.
func (g *Group) Status() Status {
	s := *g.status.Load()
	s.Replica, s.Applied = g.holdsReplica(&s), g.replica.applied.Load()
	return s
}

// holdsReplica lets the book overrule a log that no leader feeds. A node that was
// replaced while it was down is never sent the entry that says so.
func (g *Group) holdsReplica(s *Status) bool {
	if !s.Replica || s.Leader != 0 {
		return s.Replica
	}
	self := g.Transport.Self()
	return self.Voter || self.Learner
}

// Changed returns a channel that closes when the leader or the members change.
func (g *Group) Changed() <-chan struct{} { return g.changed.wait() }

// Applied returns a channel that closes after the next commands are applied here.
func (g *Group) Applied() <-chan struct{} { return g.applied.wait() }

// View runs read while the local machine holds still. Without a Sync before it,
// read may see a state that is behind the leader's.
func (g *Group) View(read func()) {
	g.replica.RLock()
	defer g.replica.RUnlock()
	read()
}
