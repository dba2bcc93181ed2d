package front

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"bigc/consensus/peer"
	"bigc/fs/placement"
	"bigc/node/api"
)

const (
	askCheckup = peer.Method[struct{}, api.Checkup]("doctor.checkup")
	askClock   = peer.Method[struct{}, time.Time]("doctor.clock")

	checkupTimeout = 3 * time.Second
)

// What the doctor finds worth a word.
const (
	maxSkew       = time.Second
	minDiskShare  = 0.1
	enoughDisk    = 50 << 30 // however large the disk
	slowSync      = 200 * time.Millisecond
	minFileLimit  = 16384
	expiryWarning = 90 * 24 * time.Hour
)

// ServeDoctor answers `bigc doctor`, given how this node examines itself.
func (s *Server) ServeDoctor(checkup func(context.Context) api.Checkup) {
	t := s.coordinator.Transport
	askCheckup.Serve(t, func(ctx context.Context, _ peer.ID, _ struct{}) (api.Checkup, error) { return checkup(ctx), nil })
	askClock.Serve(t, func(context.Context, peer.ID, struct{}) (time.Time, error) { return time.Now(), nil })
	handleWithoutQuorum(s, api.Doctor, func(ctx context.Context) api.Diagnosis {
		status := s.status(ctx)
		nodes := slices.DeleteFunc(slices.Clone(t.Book().Nodes()), func(n peer.Node) bool { return !n.Alive })
		checkups := make([]api.Checkup, len(nodes))
		var census placement.Census
		var work errgroup.Group
		work.SetLimit(64)
		for i, node := range nodes {
			work.Go(func() error {
				checkups[i] = examine(ctx, t, node)
				return nil
			})
		}
		if status.Roles.NameNode != "" {
			census, _ = s.census(ctx)
		}
		_ = work.Wait()
		return api.Diagnosis{Nodes: checkups, Findings: diagnose(status, checkups, census, time.Now())}
	})
}

func (s *Server) census(ctx context.Context) (placement.Census, error) {
	ctx, cancel := context.WithTimeout(ctx, checkupTimeout)
	defer cancel()
	return s.files.Census(ctx)
}

func examine(ctx context.Context, t *peer.Transport, node peer.Node) api.Checkup {
	ctx, cancel := context.WithTimeout(ctx, checkupTimeout)
	defer cancel()
	c, err := askCheckup.Call(ctx, t, node.ID, struct{}{})
	if c.Addr = node.IP.String(); err == nil {
		before := time.Now()
		c.Clock, err = askClock.Call(ctx, t, node.ID, struct{}{})
		// Only what lies outside the round trip is surely skew.
		c.Skew = max(c.Clock.Sub(time.Now().Round(0)), 0) + min(c.Clock.Sub(before.Round(0)), 0)
	}
	if err != nil {
		return api.Checkup{Addr: c.Addr, Failure: err.Error()}
	}
	return c
}

func diagnose(status api.Status, checkups []api.Checkup, census placement.Census, now time.Time) []api.Finding {
	all := report(status.Findings)
	versions, settings := map[string][]string{}, map[string][]string{}
	for _, c := range checkups {
		if c.Failure != "" {
			all.add("no-checkup", "read its log, and check that its disk works and that port 7471 is open", "%s could not be examined: %s", c.Addr, c.Failure)
			continue
		}
		versions[c.Version], settings[c.Settings] = append(versions[c.Version], c.Addr), append(settings[c.Settings], c.Addr)
		all.examine(c, status.Node, now)
	}
	all.differing("versions", "finish the upgrade, one node at a time", "nodes run different versions", versions)
	all.differing("settings", "start every node with the same values", "nodes have different settings", settings)
	all.racks(status.Nodes)
	if census.Missing > 0 {
		all.add("blocks-missing", "start the nodes that are down; `bigc fs fsck /` names the files", "%d blocks cannot be read", census.Missing)
	}
	if census.Short > 0 {
		all.add("blocks-short", "start the nodes that are down, or wait for the copies to be made", "%d blocks have fewer replicas than they should", census.Short)
	}
	if census.Misplaced > 0 {
		all.add("blocks-misplaced", "wait for the copies to be made, which needs a node with room in another rack", "%d blocks have all their replicas in one rack", census.Misplaced)
	}
	return all
}

func (r *report) examine(c api.Checkup, asker string, now time.Time) {
	if c.Skew.Abs() > maxSkew {
		r.add("clock-skew", "run NTP (chrony or systemd-timesyncd) on every host", "the clock of %s is %s off that of %s", c.Addr, c.Skew.Round(time.Millisecond), asker)
	}
	if c.DiskFree < enoughDisk && float64(c.DiskFree) < minDiskShare*float64(c.DiskTotal) {
		r.add("disk-low", "delete files, or join more nodes", "%s has only %s of %s free", c.Addr, humanize.IBytes(c.DiskFree), humanize.IBytes(c.DiskTotal))
	}
	for _, d := range c.Disks {
		if d.Failure == "" && d.Free == 0 && !d.Retired {
			r.add("disk-full", "delete files, or add a disk or a node", "the disk at %s on %s is full, and takes no more blocks", d.Path, c.Addr)
		}
	}
	if c.SyncTime > slowSync {
		r.add("disk-slow", "look for a failing disk, or other heavy use of it", "a sync took %s on %s, and every write waits for syncs", c.SyncTime.Round(time.Millisecond), c.Addr)
	}
	if c.FileLimit < minFileLimit {
		r.add("file-limit", "raise the hard limit to 65536 or more (ulimit -Hn, or LimitNOFILE in the unit), and restart the node",
			"%s may have only %d files and connections open", c.Addr, c.FileLimit)
	}
	if c.CertExpires.Sub(now) < expiryWarning {
		r.add("certificate", "it renews itself once there is a quorum; after that date, start the node with --join and a join token",
			"the certificate of %s ends on %s", c.Addr, c.CertExpires.Format(time.DateOnly))
	}
	if len(c.Unreachable) > 0 {
		r.add("unreachable", "open these ports between all nodes", "%s cannot connect to %s", c.Addr, some(c.Unreachable))
	}
}

func (r *report) differing(code, fix, problem string, addrsOf map[string][]string) {
	if len(addrsOf) > 1 {
		for _, value := range slices.Sorted(maps.Keys(addrsOf)) {
			problem += "; " + value + " on " + some(addrsOf[value])
		}
		r.add(code, fix, "%s", problem)
	}
}

// racks warns of a rack whose loss would take the quorum with it.
func (r *report) racks(nodes []api.Node) {
	racks, voters, total := map[string]bool{}, map[string]int{}, 0
	for _, n := range nodes {
		if !n.Gateway {
			racks[n.Rack] = true
		}
		if n.Voter {
			voters[n.Rack]++
			total++
		}
	}
	for _, rack := range slices.Sorted(maps.Keys(voters)) {
		switch {
		case total == 1 || 2*voters[rack] < total:
		case len(racks) == 1:
			r.add("one-rack", "if the hosts do not all share power and a switch, name their racks with --rack", "all nodes are in rack %s", rack)
		default:
			r.add("rack-spread", "have nodes in at least three racks, with no more than half of them in one", "losing rack %s would lose %d of %d voters", rack, voters[rack], total)
		}
	}
}
