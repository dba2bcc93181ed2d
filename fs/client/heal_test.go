package client_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group/grouptest"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/fs/client"
	"bigc/fs/datanode"
	"bigc/fs/fstest"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

// unpacked is the size of a block that has a file to itself.
const unpacked = 132 << 10

func (r rig) down(i int)   { r.Update(i, func(n *peer.Node) { n.Alive = false }) }
func (r rig) lose(i int)   { r.Update(i, func(n *peer.Node) { n.Alive, n.Lost = false, true }) }
func (r rig) revive(i int) { r.Update(i, func(n *peer.Node) { n.Alive, n.Lost = true, false }) }

// held returns all that node i has, by its own account.
func (r rig) held(i int) (all []namespace.Replica) {
	t := r.Nodes[i].Transport
	for after := namespace.BlockID(0); ; after = all[len(all)-1].Block {
		page, err := datanode.Inventory.Call(r.Context(), t, t.Self().ID, after)
		if r.must(err); len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

// awaitHealed waits until the files have just the replicas that they should, and the disks no others.
func (r rig) awaitHealed(paths ...string) {
	r.Helper()
	var amiss string
	defer func() {
		if r.Failed() {
			r.Log(amiss)
		}
	}()
	grouptest.Eventually(r, "all is healed", func() bool {
		cluster, listed := placement.Describe(r.Nodes[0].Transport.Book(), nil), map[peer.ID][]namespace.Replica{}
		for _, path := range paths {
			for _, b := range r.blocks(path) {
				if h := cluster.Assess(b); !b.Sealed() || h.Readable != h.Wanted || cluster.Urgency(b) != placement.Fine {
					amiss = fmt.Sprintf("%s has %+v", path, b)
					return false
				}
				for _, node := range b.Nodes {
					listed[node] = append(listed[node], b.Replica())
				}
			}
		}
		for i := range r.Nodes {
			want, held := listed[peer.ID(i+1)], r.held(i)
			if len(held) != len(want) || slices.ContainsFunc(held, func(x namespace.Replica) bool { return !slices.Contains(want, x) }) {
				amiss = fmt.Sprintf("node %d holds %v and not %v", i+1, held, want)
				return false
			}
		}
		return true
	})
}

func TestADamagedReplicaIsReplaced(t *testing.T) {
	r := start(t, 3, 0)
	data := noise(mib)
	r.put("/f", data, client.CreateOptions{})
	file := r.replicas(0)[0]
	sound := r.load(file)
	for name, damage := range map[string]func(){
		"flipped":    func() { r.flipBit(file) },
		"truncated":  func() { r.must(os.Truncate(file, 5000)) },
		"emptied":    func() { r.must(os.Truncate(file, 0)) },
		"deleted":    func() { r.must(os.Remove(file)) },
		"unopenable": func() { r.must(errors.Join(os.Remove(file), os.Symlink(file, file))) },
	} {
		damage()
		r.expect("/f", data)
		grouptest.Eventually(t, "the "+name+" replica is restored", func() bool { return bytes.Equal(r.load(file), sound) })
		r.awaitListed("/f", 1, 2, 3)
	}
}

func TestTheLastReplicaIsKeptThoughCorrupt(t *testing.T) {
	r := start(t, 1, 0)
	r.put("/f", noise(unpacked), client.CreateOptions{})
	file := r.replicas(0)[0]
	r.flipBit(file)
	grouptest.Eventually(t, "reading says that the file is corrupt", func() bool {
		got, err := io.ReadAll(r.open("/f"))
		if len(got) > 0 || err == nil {
			t.Fatalf("read %d bytes with error %v", len(got), err)
		}
		return errors.Is(err, fault.Corrupt)
	})
	r.flipBit(file)
	r.Update(0, func(n *peer.Node) { n.Rack = "any change brings a second look" })
	r.awaitListed("/f", 1)
	r.expect("/f", noise(unpacked))
}

func TestFilesCatchUpAndFollowLosses(t *testing.T) {
	r := start(t, 4, 0)
	r.down(2)
	r.down(3)
	data := noise(10 * unpacked)
	r.put("/f", data, client.CreateOptions{BlockSize: unpacked})
	r.revive(2)
	r.awaitListed("/f", 1, 2, 3)
	r.revive(3)

	r.lose(1)
	r.awaitListed("/f", 1, 2, 3, 4)
	r.revive(1)
	grouptest.Eventually(t, "the surplus is deleted", func() bool {
		return len(slices.Concat(r.replicas(0), r.replicas(1), r.replicas(2), r.replicas(3))) == 30
	})

	r.Remove(3)
	r.awaitListed("/f", 1, 2, 3)
	r.awaitReplicas(10, 10, 10)
	r.expect("/f", data)
}

func TestReplicasFollowTheReplication(t *testing.T) {
	r := start(t, 4, 0)
	data := noise(2 << 20)
	r.put("/f", data, client.CreateOptions{BlockSize: 4096})
	for _, replication := range []int{1, 4, 2} {
		r.must(r.fs.SetReplication(t.Context(), "/f", replication))
		r.awaitHealed("/f")
	}
	r.expect("/f", data)
}

func TestBlocksLeaveASingleRack(t *testing.T) {
	r := start(t, 4, 0)
	for i := range 3 {
		r.Update(i, func(n *peer.Node) { n.Rack = "one" })
	}
	r.down(3)
	data := noise(40 << 10)
	r.put("/f", data, client.CreateOptions{BlockSize: 4096})
	grouptest.Eventually(t, "the census counts them", func() bool {
		census, err := r.Clients[0].Census(t.Context())
		return err == nil && census.Misplaced == 10
	})
	r.revive(3)
	r.awaitHealed("/f")
	if held := r.held(3); len(held) != 10 {
		t.Fatalf("the other rack has %d of 10 blocks", len(held))
	}
	r.expect("/f", data)
}

func TestAShortRestartMovesNothing(t *testing.T) {
	r := start(t, 5, 0)
	r.down(3)
	r.down(4)
	r.put("/f", noise(40<<10), client.CreateOptions{BlockSize: 4096})
	r.put("/witness", noise(10), client.CreateOptions{Replication: 4})
	r.down(2)
	r.revive(3) // the survey that finds the witness short has passed the other blocks
	r.awaitListed("/witness", 1, 2, 3, 4)
	r.Restart(2)
	r.revive(2)
	r.awaitHealed("/f", "/witness")
	if held := r.held(3); len(held) != 1 {
		t.Fatalf("the spare node was given %v", held)
	}
}

func TestSurplusGoesOnlyAfterTheRestIsVerified(t *testing.T) {
	r := start(t, 2, 0)
	data := noise(20 * unpacked)
	r.put("/f", data, client.CreateOptions{BlockSize: unpacked, Replication: 1})
	// Node 1 turns up with a copy of each block, and node 0's have rotted unseen.
	for _, file := range r.replicas(0) {
		r.must(os.WriteFile(r.Dir(1)+file[len(r.Dir(0)):], r.load(file), 0o600))
		r.flipBit(file)
	}
	r.Restart(1)
	r.awaitListed("/f", 2)
	r.awaitReplicas(0, 20)
	r.expect("/f", data)
}

func TestASurplusReplicaThatBecameTheLastIsKept(t *testing.T) {
	r := start(t, 2, 0)
	data := noise(unpacked)
	r.put("/f", data, client.CreateOptions{})
	r.down(1)
	trim := namespace.Trim{Replica: r.blocks("/f")[0].Replica(), Keep: []peer.ID{1}, Drop: []peer.ID{2}, Length: unpacked}
	applied := make(chan error, 1)
	r.must(r.Groups[0].Submit(t.Context(), state.Encode(namespace.Command{Mend: &namespace.Mend{Trim: []namespace.Trim{trim}}}), func(_ any, err error) { applied <- err }))
	r.must(<-applied)
	r.must(os.Remove(r.replicas(0)[0])) // and nobody knows yet
	r.revive(1)
	r.awaitListed("/f", 1, 2)
	r.expect("/f", data)
}

func TestAStaleReplicaIsKeptWhileItsBlockIsMissing(t *testing.T) {
	r := start(t, 2, 0)
	r.put("/other", noise(unpacked), client.CreateOptions{})
	other := r.replicas(1)[0]
	r.must(r.write("/f", noise(12*mib), client.CreateOptions{}, func() {
		r.Kill(1)
		r.Update(1, func(n *peer.Node) { n.Alive, n.Gateway = false, true }) // so that one replica will do
	}))
	r.must(r.fs.Delete(t.Context(), "/other"))
	r.lose(0)
	r.Restart(1)
	r.Update(1, func(n *peer.Node) { n.Alive, n.Gateway = true, false })
	grouptest.Eventually(t, "the node has been swept", func() bool { return r.load(other) == nil })
	r.must(r.write("/later", noise(unpacked), client.CreateOptions{Replication: 1}, func() { r.Restart(1) }))
	r.must(r.fs.Delete(t.Context(), "/later"))
	grouptest.Eventually(t, "it has been swept again", func() bool {
		return !slices.ContainsFunc(r.replicas(1), func(f string) bool { return filepath.Ext(f) == "" })
	})
	if left := r.replicas(1); len(left) != 1 {
		t.Fatalf("the node holds %q, want its unfinished replica", left)
	}
}

func TestAuditAfterARestart(t *testing.T) {
	r := start(t, 3, 0)
	r.put("/gone", noise(unpacked), client.CreateOptions{})
	orphan := r.replicas(1)[0]
	content := r.load(orphan)
	r.must(r.fs.Delete(t.Context(), "/gone"))
	r.awaitReplicas(0, 0, 0)
	r.put("/f", noise(unpacked), client.CreateOptions{})
	wanted, foreign := r.replicas(1)[0], fmt.Sprintf("%s/00/%d_1", r.Dir(1), 251<<48)

	r.must(errors.Join(os.Remove(wanted), os.WriteFile(orphan, content, 0o600), os.WriteFile(foreign, content, 0o600)))
	r.Restart(1)
	grouptest.Eventually(t, "the orphan is gone and the missing replica back", func() bool { return r.load(orphan) == nil && r.load(wanted) != nil })
	if r.load(foreign) == nil {
		t.Fatal("a replica of another incarnation was deleted")
	}
}

func TestDeletesOutliveTheNameNode(t *testing.T) {
	r := start(t, 4, 3)
	r.put("/f", noise(unpacked), client.CreateOptions{Replication: 4})
	r.down(3)
	r.must(r.fs.Delete(t.Context(), "/f"))
	r.awaitReplicas(0, 0, 0, 1)
	r.Stop(r.Groups[0])
	r.revive(3)
	r.awaitReplicas(0, 0, 0, 0)
}

func TestASilentWriterLosesItsFile(t *testing.T) {
	t.Parallel()
	c := fstest.New(t, 1, fstest.Options{LeaseTerm: 1500 * time.Millisecond})
	r := rig{c, t, c.Clients[0].As(trust.System)}
	renewed, err := r.fs.Begin(t.Context(), namespace.Create{Path: "/renewed"})
	r.must(err)
	var renewer sync.WaitGroup
	t.Cleanup(renewer.Wait)
	renewer.Go(func() {
		for peer.Pause(t.Context(), 20*time.Millisecond) {
			_ = r.fs.RenewLease(t.Context(), "") // Complete tells
		}
	})
	// The client renews too seldom for so short a term.
	err = r.write("/silent", noise(2*mib), client.CreateOptions{}, func() {
		r.awaitReplicas(1)
		r.awaitReplicas(0)
	})
	r.want(err, fault.NoLease)
	_, err = namenode.Complete.Do(t.Context(), c.Groups[0], trust.System, namenode.Progress{Last: namespace.Seal{File: renewed.ID}})
	r.must(err)
}
