package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/node/api"
)

// joinPatience lets hosts be started together, before the first one is up.
const joinPatience = 5 * time.Second

// enrol founds a cluster, joins one or resumes, and completes self. Every step can
// be cut short by a crash and taken again.
func (n *Node) enrol(ctx context.Context, self *coordinator.Member, machine *coordinator.Machine) (roster coordinator.Roster, err error) {
	d := n.dir
	if err := n.checkIntent(); err != nil {
		return roster, err
	}
	intent := "found"
	if n.Join != "" {
		intent = "join"
	}
	if err := n.identify(self, intent); err != nil {
		return roster, err
	}
	switch {
	case n.Join != "" && (!d.member() || n.expired()):
		roster, err = n.join(ctx, *self)
	case !d.member():
		roster, err = n.found(*self, machine)
	default:
		err = d.load(rosterFile, &roster)
	}
	if err != nil {
		return roster, err
	}
	if n.creds, err = trust.NewCredentials(d.keys.Key, d.keys.Grant); err != nil {
		return roster, err
	}
	d.Cluster = n.creds.Pin.Cluster()
	// The count survives a clock that steps back, and the clock a disk that is rolled back.
	d.Boot = max(d.Boot+1, uint64(max(time.Now().UnixMilli(), 0)))
	return roster, d.saveLabel()
}

func (n *Node) checkIntent() error {
	d := n.dir
	if n.Join != "" && (n.Token != "" || !d.member()) {
		if n.Token == "" {
			return fault.Invalid.Errorf("--join needs a token: run `bigc token create --join` on a member, and pass it in BIGC_TOKEN")
		}
		token, err := trust.ParseToken(n.Token)
		if err != nil {
			return err
		}
		if d.member() && token.Pin.Cluster() != d.Cluster {
			return fault.Conflict.Errorf("%s belongs to cluster %s, and the token to %s: give --dir an empty directory to join that one",
				d.path, d.Cluster, token.Pin.Cluster())
		}
	}
	switch {
	case d.member() || n.Join != "":
		return nil
	case n.Resume:
		return fault.NotFound.Errorf("%s holds no node to resume: mount its disk, or join anew with `bigc serve --join`", d.path)
	case d.Unfinished == "join":
		return fault.Conflict.Errorf("%s never finished joining a cluster: pass --join again, or empty it to found a new one", d.path)
	case d.Unfinished == "restore":
		return fault.Conflict.Errorf("%s was never fully restored: run `bigc restore` again, or empty it to found a new cluster", d.path)
	case n.Token != "":
		return fault.Invalid.Errorf("there is a token but no --join: name a member to join, or leave the token out to found a new cluster")
	case n.Gateway:
		return fault.Invalid.Errorf("a gateway cannot found a cluster: pass --join and a token")
	}
	return nil
}

// identify gives a new directory its ID and key, before anyone else hears of them.
func (n *Node) identify(self *coordinator.Member, intent string) (err error) {
	d := n.dir
	d.Place = n.Place
	if !d.member() {
		d.Unfinished = intent
		if d.keys.Key == nil {
			// Raft keeps 0 and the highest numbers for itself.
			d.Format, d.Node = format, peer.ID(1+rand.Uint64N(1<<63)).String()
			if d.keys.Key, err = trust.NewKey(); err != nil {
				return err
			}
		}
		if err := d.saveLabel(); err != nil {
			return err
		}
		if err := errors.Join(d.saveGrant(trust.Grant{}), os.RemoveAll(d.file(groupsDir))); err != nil {
			return err
		}
	}
	if self.Node.ID, err = peer.ParseID(d.Node); err != nil {
		return fmt.Errorf("read %s: %w", d.file(labelFile), err)
	}
	self.PublicKey, err = d.keys.Key.Public()
	return err
}

func (n *Node) expired() bool {
	creds, err := trust.NewCredentials(n.dir.keys.Key, n.dir.keys.Grant)
	return err == nil && time.Now().After(creds.Certificate().NotAfter)
}

func (n *Node) found(self coordinator.Member, machine *coordinator.Machine) (roster coordinator.Roster, err error) {
	authority, err := trust.NewAuthority()
	if err != nil {
		return roster, err
	}
	grant, err := authority.Issue(self.Node.ID.String(), self.PublicKey, time.Now())
	if err != nil {
		return roster, err
	}
	n.founding, roster = true, machine.Found(authority, self)
	return roster, errors.Join(n.dir.saveGrant(grant), n.dir.saveRoster(roster))
}

func (n *Node) join(ctx context.Context, self coordinator.Member) (roster coordinator.Roster, err error) {
	client, err := api.NewClient(api.Options{Addr: n.Join, PortOffset: self.Node.PortOffset, Token: n.Token})
	if err != nil {
		return roster, err
	}
	var body []byte
	for giveUp := time.Now().Add(joinPatience); ; {
		body, err = api.Join.Call(ctx, client, state.Encode(self))
		if !errors.Is(err, fault.Unreachable) {
			break
		}
		if time.Now().After(giveUp) || !peer.Pause(ctx, 100*time.Millisecond) {
			return roster, fault.Unreachable.Errorf("no bigc node answers at %s: check --join, that the node runs, and that the port is open", client.Addr())
		}
	}
	var admission coordinator.Admission
	if err == nil {
		err = state.Decode(body, &admission)
	}
	if err != nil {
		return roster, fmt.Errorf("join %s: %w", n.Join, err)
	}
	return admission.Roster, errors.Join(n.dir.saveGrant(admission.Grant), n.dir.saveRoster(admission.Roster))
}

// refuseTwin stops a copy of a data directory from running beside the original. Two
// voters with one ID could each vote in the same election.
func (n *Node) refuseTwin(ctx context.Context, self peer.Node, roster coordinator.Roster) error {
	was := roster.Member(self.ID)
	if was == nil || was.Node.Addr(peer.Port) == self.Addr(peer.Port) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if n.transport.Answers(ctx, was.Node) {
		return fault.Conflict.Errorf("%s is a copy of the node that is running at %s: join from an empty directory instead", n.Dir, was.Node.IP)
	}
	return nil
}
