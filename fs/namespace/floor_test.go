package namespace

import (
	"math/rand/v2"
	"testing"

	"bigc/consensus/state/statetest"
	"bigc/consensus/trust"
)

func TestFloorsAssureOnlyWhatAWalkFinds(t *testing.T) {
	assured := 0
	for seed := range uint64(300) {
		s, disk := newScene(t), statetest.Disk{}
		d := dice{rand.New(rand.NewPCG(seed, 0)), s.Namespace}
		path := func() string { return pick(d, "/a", "/b") + pick(d, "", "/a", "/b") + pick(d, "", "/a") }
		for range 40 {
			_, _ = s.try(root, pick(d, mkdir(path()), move(path(), path()), remove(path()),
				chmod(path(), pick[Mode](d, 0o777, 0o777, 0o1777, 0o770, 0o750, 0o707, 0o077, 0o700)),
				Command{Chown: &Chown{path(), pick(d, "alice", "bob"), pick(d, "staff", "guests")}}))
			if d.IntN(10) == 0 {
				disk.Checkpoint(s.Namespace)
				disk.Restore(t, s.Namespace)
			}
			who, want := pick[trust.Caller](d, alice, bob, carol), pick(d, read|execute, read|write|execute)
			for _, top := range s.all() {
				if !top.dir().floor.assures(who, want) {
					continue
				}
				assured++
				for _, dir := range s.all() {
					if dir.within(top) && (!dir.allows(who, want) || want&write != 0 && dir.guardsEntries(who)) {
						t.Fatalf("seed %d: %+v assures %s of %o, which %s (%+v) denies", seed, top.dir().floor, who.User, want, dir.path(), *dir.attrs())
					}
				}
			}
		}
	}
	if assured == 0 {
		t.Fatal("no floor assured anything")
	}
}
