//go:build interop

package zookeeper

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bigc/consensus/trust"
	"bigc/consensus/znode"
	"bigc/node/e2e/apachezk"
)

const loginModule = "org.apache.zookeeper.server.auth.DigestLoginModule required"

func jaas(t *testing.T, config string) (option string) {
	path := filepath.Join(t.TempDir(), "jaas.conf")
	must(t, os.WriteFile(path, []byte(config), 0o600))
	return "-Djava.security.auth.login.config=" + path
}

// TestInteropAnswersAsApacheDoes gives bigc and Apache ZooKeeper the same requests.
// Every reply, and the events that each client gets with it, must agree.
func TestInteropAnswersAsApacheDoes(t *testing.T) {
	c := startCluster(t, 4)
	must(t, c.trees[0].SetLogin(t.Context(), trust.System, "bob", "secret"))
	apache := apachezk.Start(t, 1, "-Dzookeeper.extendedTypesEnabled=true", "-Dznode.container.checkIntervalMs=200",
		"-Dzookeeper.forceSync=no", "-Dzookeeper.fips-mode=false", "-Dzookeeper.authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		jaas(t, `Server { `+loginModule+` user_bob="secret"; };`))[0].Addr

	t.Run("random", func(t *testing.T) {
		outcomes := map[string]bool{}
		for seed := range uint64(6) {
			node := []int{0, 1, 3}[seed%3] // the leader, a follower and a relay
			ours, theirs := newGame(t, c.addrs[node], seed), newGame(t, apache, seed)
			for step := range 1500 {
				request, got := ours.play()
				if _, want := theirs.play(); got != want {
					t.Fatalf("seed %d, step %d: op %d %q\nbigc:   %s\nApache: %s", seed, step, request.op, request.body, got, want)
				}
				code, _, _ := strings.Cut(got, " ")
				outcomes[fmt.Sprint(request.op, " ", code)] = true
			}
			ours.end()
			theirs.end()
		}
		for op := range replyShapes {
			if !outcomes[fmt.Sprint(op, " 0")] {
				t.Errorf("op %d never succeeded", op)
			}
		}
		t.Logf("%d pairs of opcode and outcome agreed", len(outcomes))
	})

	t.Run("reaping", func(t *testing.T) {
		if got, want := reaped(t, c.addrs[1]), reaped(t, apache); got != want {
			t.Fatalf("\nbigc:   %s\nApache: %s", got, want)
		}
	})
}

// reaped describes which of a set of containers and TTL znodes go, and what is left.
func reaped(t *testing.T, addr string) string {
	g := newGame(t, addr, 100)
	w, top := g.players[0], g.top
	w.do(multi(opMulti,
		createContainer(top+"/unused"), createTTL(top+"/lasting", znode.MaxTTL), createTTL(top+"/brief", 1),
		createContainer(top+"/full"), create(top+"/full/a", 0), createTTL(top+"/parent", 1), create(top+"/parent/a", 0),
		createContainer(top+"/emptied"), createTTL(top+"/emptied/a", 1),
	), nil)
	// A watch that is brought along fires at once if its znode has gone already.
	doomed := []string{top + "/brief", top + "/emptied", top + "/emptied/a"}
	w.write(w.encode(call{opSetWatches, appendStrings(appendLong(nil, int64(1<<62)), doomed, nil, nil)}))
	var gone []string
	for range len(doomed) + 1 {
		if r := w.reply(); r.xid == -1 {
			gone = append(gone, fmt.Sprint(r.int(), r.int(), r.string()))
		}
	}
	slices.Sort(gone)
	return fmt.Sprint(gone, g.call(w, read(opGetChildren2, top, 0)))
}

// Java's own DIGEST-MD5 checks the server's proof, and recodes a password's accents.
func TestInteropJavaClientLogsInBySASL(t *testing.T) {
	c := startCluster(t, 1)
	must(t, c.trees[0].SetLogin(t.Context(), trust.System, "bob", "sécret"))
	zkCli := func(password, command string) string {
		config := jaas(t, fmt.Sprintf(`Client { %s username="bob" password="%s"; };`, loginModule, password))
		out, _ := exec.CommandContext(t.Context(), "java", append([]string{config, "-Dzookeeper.fips-mode=false", "-XX:TieredStopAtLevel=1",
			"-cp", filepath.Join(os.Getenv("JARS"), "curator", "*"), "org.apache.zookeeper.ZooKeeperMain", "-server", c.addrs[0],
		}, strings.Fields(command)...)...).CombinedOutput()
		return string(out)
	}
	if out := zkCli("sécret", "create /mine private auth::cdrwa"); !strings.Contains(out, "Created /mine") {
		t.Fatal(out)
	}
	if out := zkCli("guess", "get /mine"); !strings.Contains(out, "AuthFailed") || strings.Contains(out, "private") {
		t.Fatal(out)
	}
	w := c.session(0)
	w.write(w.encode(read(opGetData, "/mine", 0)))
	if r := w.reply(); r.code == codeOK {
		t.Fatal("the znode is open to all")
	}
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func TestLongClosingAMillionEphemeralsCausesNoElection(t *testing.T) {
	c := startCluster(t, 3)
	c.session(1).do(syncCall, nil)
	term := c.groups[1].Status().Term
	t.Log("the slowest write of another client took", c.closeHoard(1_000_000))
	if now := c.groups[1].Status().Term; now != term {
		t.Fatalf("there were elections from term %d to %d", term, now)
	}
}
