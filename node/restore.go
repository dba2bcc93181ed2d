package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/fs/namespace"
	"bigc/sched/job"
)

const surveyTimeout = 3 * time.Second

// Restore makes a stopped node the only voter of its cluster, in a new era. The state
// comes from backup, or if that is nil from the node's own replicas. With a backup
// the directory may be empty. Blocks, and the groups' old directories, are not touched.
func Restore(ctx context.Context, dir string, place Place, backup *Backup) (self coordinator.Member, err error) {
	n := &Node{Dir: dir, Place: place}
	if n.dir, err = openDataDir(dir); err != nil {
		return self, err
	}
	defer n.dir.close()
	n.Dir = n.dir.path
	if self, err = n.locate(); err != nil {
		return self, err
	}
	known, err := n.restorable(backup)
	if err != nil {
		return self, err
	}
	if err := n.identify(&self, "restore"); err != nil {
		return self, err
	}
	era, err := n.nextEra(ctx, self, known, backup)
	if err != nil {
		return self, err
	}
	admission, err := n.rebuild(self, era, backup)
	if err != nil {
		return self, err
	}
	// Saving the roster is what takes effect: it names the era, and so the directory.
	if err := n.dir.saveGrant(admission.Grant); err != nil {
		return self, err
	}
	if err := n.dir.saveRoster(admission.Roster); err != nil {
		return self, err
	}
	n.dir.Cluster = trust.PinOf(admission.Grant.Authority).Cluster()
	return self, n.dir.finish(era)
}

// restorable checks that the directory suits, and returns all that is known of the members.
func (n *Node) restorable(backup *Backup) (known coordinator.Roster, err error) {
	d := n.dir
	if d.member() {
		if err := d.load(rosterFile, &known); err != nil {
			return known, err
		}
	}
	switch self, _ := peer.ParseID(d.Node); {
	case n.Gateway:
		return known, fault.Invalid.Errorf("%s is a gateway's directory: restore on a full node", d.path)
	case backup == nil && (!d.member() || known.Member(self) == nil || known.Era != d.Era):
		return known, fault.NotFound.Errorf("%s holds no state to restore from: name a backup file, or a voter's directory", d.path)
	case backup == nil && !known.Member(self).Node.Voter && !known.Member(self).Node.Learner:
		return known, fault.NotFound.Errorf("the node in %s was no voter, so it has no copy of the state: use a voter's directory, or a backup", d.path)
	case backup == nil:
		return known, nil
	case d.member() && backup.Cluster != d.Cluster:
		return known, fault.Conflict.Errorf("the backup is of cluster %s, and %s belongs to %s: give --dir an empty directory", backup.Cluster, d.path, d.Cluster)
	}
	known.Members = append(known.Members, backup.seed.Roster.Members...)
	known.Era.Incarnation = max(known.Era.Incarnation, backup.seed.Roster.Era.Incarnation)
	return known, nil
}

func (n *Node) nextEra(ctx context.Context, self coordinator.Member, known coordinator.Roster, backup *Backup) (era group.Era, err error) {
	grant := n.dir.keys.Grant
	if backup != nil {
		if grant, err = backup.seed.Authority.Issue(self.Node.ID.String(), self.PublicKey, time.Now()); err != nil {
			return era, err
		}
	}
	creds, err := trust.NewCredentials(n.dir.keys.Key, grant)
	if err != nil {
		return era, err
	}
	words := coordinator.Survey(ctx, peer.New(self.Node, creds, peer.NewBook()), known.Nodes(), surveyTimeout)
	if ctx.Err() != nil {
		return era, ctx.Err()
	}
	return coordinator.NextEra(known, words, time.Now())
}

func (n *Node) rebuild(self coordinator.Member, era group.Era, backup *Backup) (admission coordinator.Admission, err error) {
	at := state.Moment{Time: time.Now(), Incarnation: era.Incarnation}
	tree, names, jobs := coordinator.NewTree(), namespace.New(), job.NewMachine()
	cluster := coordinator.NewMachine(tree)
	var refused error
	for name, r := range map[string]group.Restoration{
		"coordinator": {Machine: cluster, Edit: func() {
			tree.Restored(at)
			admission, refused = cluster.Restored(at, era, self)
		}},
		"namenode": {Machine: names, Edit: names.Restored},
		"rm": {Machine: jobs, Edit: func() {
			if backup != nil {
				jobs.Rewound()
			}
		}},
	} {
		r.From, r.To = filepath.Join(n.dir.groups(n.dir.Era), name), filepath.Join(n.dir.groups(era), name)
		r.Self, r.Incarnation = self.Node.ID, era.Incarnation
		if backup == nil {
			err = group.Restore(r)
		} else {
			err = backup.read(name, func(entry io.Reader) error {
				r.Backup = entry
				return group.Restore(r)
			})
		}
		if err = errors.Join(err, refused); err != nil {
			return admission, fmt.Errorf("restore the %s group: %w", name, err)
		}
	}
	return admission, nil
}

// checkEra asks the voters, before this node's own groups start, whether the cluster
// was restored while it was down. Old voters that returned together could otherwise
// form a quorum of their own for a moment, so a voter asks every node that could
// have been restored.
func (n *Node) checkEra(ctx context.Context, roster coordinator.Roster) (coordinator.Roster, error) {
	id := n.transport.Self().ID
	voter := roster.Member(id) != nil && roster.Member(id).Node.Voter
	var asked []peer.Node
	for _, node := range roster.Nodes() {
		if node.ID != id && (node.Voter || (voter && !node.Gateway)) {
			asked = append(asked, node)
		}
	}
	for _, word := range coordinator.Survey(ctx, n.transport, asked, 300*time.Millisecond) {
		if word.Roster.Era.Incarnation > roster.Era.Incarnation {
			roster = word.Roster
			if err := n.dir.saveRoster(roster); err != nil {
				return roster, err
			}
		}
	}
	return roster, nil
}
