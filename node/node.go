// Package node is one host of the cluster. It opens the data directory and the
// ports, starts the parts, and wires them together; it holds none of their rules.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/gossip"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/fs/blockstore"
	"bigc/fs/client"
	"bigc/node/api"
	"bigc/node/front"
)

// Version is set by the build.
var Version = "dev"

// Installer is the text of install.sh, which only the main package can embed.
var Installer string

var groupNames = []string{"coordinator", "namenode", "rm"}

// handoverTimeout bounds the wait for other voters to take this node's roles.
const handoverTimeout = 3 * time.Second

// Config is how a node is started.
type Config struct {
	Dir string
	// Disks take the node's blocks. None means those of the last start.
	Disks      []string
	ScrubEvery time.Duration
	Place
	// Join is the address of any member, and Token a join token. A node that is a
	// member already needs neither.
	Join, Token string
	// Resume refuses a directory that holds no member, instead of founding a cluster.
	Resume    bool
	Policy    trust.Policy
	LostAfter time.Duration
	// CPUs and Memory (bytes) are offered to tasks. Zero means the host's own.
	CPUs   float64
	Memory int64
	// SharedAccount has a node that is not root run everyone's tasks as its own user.
	SharedAccount bool
	// Temporary ends the node's tasks with it, instead of leaving them running.
	Temporary bool
	// Prepared, if set, is called instead of serving, once the directory holds a member.
	Prepared func(self peer.Node)
	// Expect keeps the cluster from reading as healthy until it has this many nodes.
	Expect int
	// Ready, if set, is called once all ports are being served.
	Ready func(self peer.Node)
}

// Node is a running node's parts, for the files that wire each subsystem.
type Node struct {
	Config
	dir       *dataDir
	ports     map[int]net.Listener // by the port's usual number
	creds     *trust.Credentials
	transport *peer.Transport
	gate      *trust.Gate
	front     *front.Server
	files     *client.Client
	disks     func() blockstore.Usage

	founding bool
	era      group.Era
	groups   []*group.Group
	services []func(context.Context) error
}

// Run runs a node until ctx ends. It then hands its roles over and stops.
func Run(ctx context.Context, cfg Config) error {
	limitHeadroom()
	for {
		if err := runEra(ctx, cfg); !errors.Is(err, coordinator.ErrRestored) {
			return err
		}
		slog.Warn("the cluster has been restored: this node sets its old state aside, keeps its blocks, and joins anew")
		cfg.Ready = nil
	}
}

func runEra(ctx context.Context, cfg Config) error {
	n := &Node{Config: cfg, disks: func() blockstore.Usage { return blockstore.Usage{} }}
	var err error
	if n.dir, err = openDataDir(cfg.Dir); err != nil {
		return err
	}
	defer n.dir.close()
	n.Dir = n.dir.path
	self, err := n.locate()
	if err != nil {
		return err
	}
	defer n.closePorts()
	if err := n.listen(self.Node); err != nil {
		return err
	}
	if err := n.wire(ctx, self); err != nil {
		return n.leave(err)
	}
	if n.Prepared != nil {
		n.Prepared(self.Node)
		return nil
	}
	return n.leave(n.run(ctx))
}

func (n *Node) wire(ctx context.Context, self coordinator.Member) error {
	tree := coordinator.NewTree()
	machine := coordinator.NewMachine(tree)
	roster, err := n.enrol(ctx, &self, machine)
	if err != nil {
		return err
	}
	n.transport = peer.New(self.Node, n.creds, peer.NewBook())
	n.gate = n.transport.Gate(n.Policy)
	if err := n.refuseTwin(ctx, self.Node, roster); err != nil {
		return err
	}
	if n.Prepared != nil && n.dir.member() {
		return nil
	}
	if roster, err = n.checkEra(ctx, roster); err != nil {
		return err
	}
	n.era = roster.Era
	coordination, err := n.openGroup("coordinator", machine)
	if err != nil {
		return err
	}
	pool, err := gossip.Start(self.Node, n.gossipAddr(self.Node), n.creds.Secret("gossip"), n.era.Incarnation, n.gate.Intruded)
	if err != nil {
		return err
	}
	c := coordinator.New(coordinator.Config{
		Self: self, Transport: n.transport, Credentials: n.creds, Gossip: pool, Machine: machine,
		Groups: n.groups, LostAfter: n.LostAfter,
		Roster: roster, SaveRoster: n.dir.saveRoster, SaveGrant: n.dir.saveGrant,
	})
	n.front = front.New(n.gate, c, n.Expect)
	n.front.ServeInstaller(Installer)
	if err := errors.Join(n.wireTree(tree, coordination), n.wireFiles(), n.wireScheduler()); err != nil {
		return err
	}
	c.Groups = n.groups
	n.front.ServeDoctor(n.checkup)
	n.front.ServeMonitoring(n.Dir, n.disks)
	n.spawn(c.Run)
	n.spawn(n.settle)
	n.spawn(func(ctx context.Context) error { return n.front.Serve(ctx, n.ports[api.Port]) })
	return n.dir.finish(n.era)
}

// openGroup opens one of the three Raft groups. In a new cluster it starts as m is.
func (n *Node) openGroup(name string, m state.Machine) (*group.Group, error) {
	dir := filepath.Join(n.dir.groups(n.era), name)
	if n.founding {
		if err := group.Found(dir, n.transport.Self().ID, m); err != nil {
			return nil, fmt.Errorf("found the %s group: %w", name, err)
		}
	}
	// A voter that forgot its log could help to elect a leader that lacks acknowledged writes.
	if n.dir.member() && n.dir.Era == n.era && !group.Exists(dir) {
		return nil, fault.Corrupt.Errorf("%s is missing: move the data directory aside, and join as a new node", dir)
	}
	g, err := group.Open(group.Config{
		Name: name, Dir: dir, Transport: n.transport, Machine: m, Boot: n.dir.Boot, Era: n.era,
		Unwatched: name != "coordinator", // whose followers serve znodes
	})
	n.groups = append(n.groups, g)
	return g, err
}

// spawn runs a service for as long as the node runs. If it fails, the node stops.
func (n *Node) spawn(service func(context.Context) error) { n.services = append(n.services, service) }

// run stops in the reverse of the order in which the parts need each other: first
// the roles go to other nodes, then the services end, and the groups last.
func (n *Node) run(stop context.Context) error {
	coreLife, stopCore := context.WithCancel(context.Background())
	defer stopCore()
	core, coreCtx := errgroup.WithContext(coreLife)
	core.Go(func() error { return n.transport.Serve(coreCtx, n.ports[peer.Port]) })
	for _, g := range n.groups {
		core.Go(func() error { return g.Run(coreCtx) })
	}

	serviceLife, stopServices := context.WithCancel(coreCtx)
	defer stopServices()
	services, serviceCtx := errgroup.WithContext(serviceLife)
	for _, service := range n.services {
		services.Go(func() error {
			if err := service(serviceCtx); serviceCtx.Err() == nil {
				return err
			}
			return nil
		})
	}

	self := n.transport.Self()
	slog.Info("serving", "addr", self.IP, "rack", self.Rack, "cluster", n.creds.Pin.Cluster(), "id", self.ID, "version", Version)
	if n.Ready != nil {
		n.Ready(self)
	}
	select {
	case <-stop.Done():
		n.handOver()
	case <-serviceCtx.Done():
	}
	stopServices()
	err := services.Wait()
	stopCore()
	return errors.Join(core.Wait(), err)
}

func (n *Node) handOver() {
	ctx, cancel := context.WithTimeout(context.Background(), handoverTimeout)
	defer cancel()
	var wg sync.WaitGroup
	for _, g := range n.groups {
		wg.Go(func() { g.Resign(ctx) })
	}
	wg.Wait()
}
