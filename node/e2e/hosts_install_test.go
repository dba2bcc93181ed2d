//go:build interop && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"bigc/node/api"
)

// mainJob stores a file of many blocks, and filters it with a task for each.
func mainJob(h *host) {
	h.t.Helper()
	h.run(`seq 20000 >numbers
		bigc fs put --block-size 16K numbers /tmp/numbers
		bigc run --input /tmp/numbers --output /tmp/sevens -- awk '/7$/'`)
	checkMainJob(h)
}

func checkMainJob(h *host) {
	h.t.Helper()
	h.want(h.run("seq 20000 | cksum"), "bigc fs cat /tmp/numbers | cksum")
	h.want(h.run("seq 7 10 20000 | cksum"), "bigc fs cat $(seq -f /tmp/sevens/part-%05g 0 6) | cksum")
}

// startTask leaves a job of one task running, which ends when the file that it returns appears.
func startTask(h *host) (gate string) {
	h.run(`bigc run -- sh -c 'echo $$ >>/run/home/root/tasks; until [ -e /run/home/root/gate ]; do sleep 0.1; done' >run.log 2>&1 &`)
	h.await("test -s tasks")
	return "/run/home/root/gate"
}

func TestInteropSevenHostsOutliveThreeVoters(t *testing.T) { sevenHosts(t, "BIGC_LOST_AFTER=3s") }

func TestLongSevenHostsOutliveThreeVoters(t *testing.T) { sevenHosts(t, "") }

func sevenHosts(t *testing.T, settings string) {
	began := time.Now()
	hosts := newLAN(t).cluster(7, settings)
	t.Logf("seven hosts were installed and healthy in %.1f s", time.Since(began).Seconds())
	mainJob(hosts[6])

	// After the third death four nodes are left for five votes, so one stays with a dead node.
	for round, liveVoters := range []int{5, 5, 4} {
		status := awaitWhole(t, hosts)
		victim := hostAt(hosts, []string{status.Roles.Coordinator, status.Roles.NameNode, status.Roles.RM}[round])
		victim.run(fmt.Sprintf("bigc zk create /last%d words; echo words | bigc fs put - /last%[1]d", round))
		victim.powerOff()
		began, hosts = time.Now(), except(hosts, victim)
		healed := func() bool {
			status, racks, voters := hosts[0].status(), map[string]bool{}, 0
			for _, n := range status.Nodes {
				if n.Voter && n.Alive {
					racks[n.Rack] = true
					voters++
				}
			}
			lost := slices.ContainsFunc(status.Nodes, func(n api.Node) bool { return n.Addr == victim.addr && n.Lost })
			idleRack := slices.ContainsFunc(status.Nodes, func(n api.Node) bool { return n.Alive && !racks[n.Rack] })
			return status.Healthy && lost && voters == liveVoters && !idleRack && fullyReplicated(hosts[0], victim)
		}
		for !healed() {
			if time.Sleep(200 * time.Millisecond); time.Since(began) > 3*time.Minute {
				t.Fatalf("not healed after the death of %s:\n%s", victim.addr, hosts[0].try("bigc status; bigc fs fsck /").Stdout)
			}
		}
		t.Logf("healed %.1f s after the death of %s", time.Since(began).Seconds(), victim.addr)
	}

	awaitWhole(t, hosts)
	for _, h := range hosts {
		checkMainJob(h)
		h.want(strings.TrimSpace(strings.Repeat("wordswords\n", 3)), "for i in 0 1 2; do bigc zk get /last$i; bigc fs cat /last$i; done")
	}
	hosts[0].want("8", "bigc run --count 8 -- hostname | wc -l")
}

func fullyReplicated(h, dead *host) bool {
	var report struct {
		Files []struct{ Blocks []api.FileBlock }
	}
	if json.Unmarshal([]byte(h.try("bigc fs fsck --json /").Stdout), &report) != nil {
		return false
	}
	for _, file := range report.Files {
		for _, block := range file.Blocks {
			if len(block.Replicas) != 3 || slices.ContainsFunc(block.Replicas, func(r api.Replica) bool { return r.Addr == dead.addr }) {
				return false
			}
		}
	}
	return len(report.Files) > 0
}

func TestInteropInstallUpgradeAndUninstall(t *testing.T) {
	t.Parallel()
	h, release := newLAN(t).add(), localRelease(t)
	install := installLine(release)
	h.run(`export BIGC_RACK=a BIGC_CPUS=3 BIGC_DIR='/var/lib/a $(b) "c" \d'; ` + install)
	mainJob(h)
	gate, cluster, process := startTask(h), h.status().Cluster, h.run("cat /run/bigc.pid")

	// Bytes after its end make another binary that still runs.
	next := filepath.Join(TempDir(t), "bigc")
	h.run(fmt.Sprintf("{ cat %s; echo next; } >%s", Binary(t), next))
	pack(t, release, next)
	// An editor has added a byte order mark, CRLF, and a last line with no end.
	const edit = `sed -i '1s/^/\xef\xbb\xbf/; s/$/\r/' /etc/bigc.env; printf '# a note' >>/etc/bigc.env; `
	h.run(edit + "export BIGC_MEM=1G; " + install)
	h.run("test $(cat /run/bigc.pid) != " + process + " && cmp /proc/$(cat /run/bigc.pid)/exe " + next)
	h.want("BIGC_CPUS=3\nBIGC_MEM=1G\nBIGC_RACK=a", `tr '\0' '\n' </proc/$(cat /run/bigc.pid)/environ | grep -E 'RACK|CPUS|MEM' | sort`)
	h.run("kill -0 $(cat tasks); touch " + gate)
	h.await("bigc job status 2 | grep succeeded")
	h.want("1", "wc -l <tasks")

	h.refuses("export BIGC_DIR=/var/lib/other; "+install, "this host's node is in")
	h.refuses("export BIGC_TRUST=everyone; "+install, "nothing was installed")
	h.run("bigc status --wait; ! grep TRUST /etc/bigc.env")

	h.refuses("echo 'BIGC_RACK=a touch ran' >>/etc/bigc.env; "+install, "is not a setting")
	h.run("test ! -e ran; sed -i '$d' /etc/bigc.env")

	h.run("rm tasks gate")
	startTask(h)
	h.run(edit + install + " -s -- --uninstall")
	h.want("", "ls -A /usr/local/bin")
	h.await("! kill -0 $(cat tasks)")

	h.run("mv /var/lib/a* /run/disk")
	h.refuses(install, "holds no node to resume")
	h.run(`rmdir /var/lib/a*; mv /run/disk '/var/lib/a $(b) "c" \d'`)
	h.run(install)
	if got := h.status().Cluster; got != cluster {
		t.Errorf("cluster %s came back as %s", cluster, got)
	}
	checkMainJob(h)
}

func TestInteropInstallRefusals(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	first, other, h := l.cluster(1, "")[0], l.cluster(1, "")[0], l.add()
	line, release := first.joinLine(), localRelease(t)
	token := line[strings.Index(line, "bigc-join-") : len(line)-len(" sh")]

	h.refuses("sh "+release+"/install.sh", "set BIGC_URL")
	h.refuses("BIGC_URL=file:///run/none sh "+release+"/install.sh", "cannot download")
	h.refuses(`export BIGC_RACK="it's"; `+line, "holds a quote")
	h.refuses(strings.Replace(line, token, "", 1), "needs a token")
	h.refuses(`mkdir odd; printf '#!/bin/sh\ncase $1 in -m) echo riscv64;; *) echo Linux;; esac' >odd/uname; chmod +x odd/uname
		PATH=$PWD/odd:$PATH; `+line, "has no bigc-linux-riscv64")
	if r := h.try(strings.Replace(line, first.addr, other.addr, 1)); !strings.Contains(r.Stderr, "pinned public key") {
		t.Errorf("another node passed for the first: %+v", r)
	}
	h.run("export BIGC_URL=file://" + release + `; script=${BIGC_URL#file://}/install.sh; size=$(wc -c <$script)
		for cut in $(seq 1 97 $size) $(seq $((size - 40)) $((size - 2))); do head -c $cut $script | sh 2>/dev/null || true; done`)
	h.refuses("truncate -s -1 "+release+"/*.tar.gz; "+installLine(release), "does not match its checksum")
	h.want("", "ls -A /usr/local/bin; test ! -e /etc/bigc.env")

	other.refuses(line, "belongs to cluster")
	other.run("bigc status --wait")

	h.run(line)
	h.run(line)                                // again, as a provisioning tool would
	h.run(strings.Replace(line, token, "", 1)) // an upgrade
	if status := awaitWhole(t, []*host{first, h}); len(status.Nodes) != 2 {
		t.Errorf("want two members, got %+v", status.Nodes)
	}
	for _, h := range []*host{first, h} {
		h.want("", "echo "+token+" >token; grep -rlsFf token /proc/[0-9]*/cmdline /proc/[0-9]*/environ /run/etc /var/lib /var/log || true")
	}
}

func TestInteropInstallWithoutRoot(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	first, h := l.cluster(1, "")[0], l.add().as("alice")
	h.run("export BIGC_PORT_OFFSET=100; " + first.joinLine())
	h.want("", "ls -A /usr/local/bin")
	h.want("2", ".local/bin/bigc --port-offset 100 node ls | grep -c ' up '")
	h.run(first.joinLine() + " -s -- --uninstall")
	h.run("test ! -e .local/bin/bigc && test -f .local/var/lib/bigc/node.json")

	bob := h.as("bob")
	bob.run(first.joinLine() + " -s -- --client")
	bob.want(".local/bin/bigc", "find .local -type f")
}

func TestInteropMainJobFromAReleaseArchive(t *testing.T) {
	t.Parallel()
	l, dist := newLAN(t), TempDir(t)
	onMachine(t, "make", "-C", Root(), "release", "DIST="+dist, "PLATFORMS=linux-"+runtime.GOARCH)
	unpacked, installed := l.add(), l.add()
	unpacked.run("(cd " + dist + " && sha256sum -c SHA256SUMS); tar -xzf " + dist + "/*.tar.gz; ! grep -qF " + Root() + "/node bigc-*/bigc")
	unpacked.run("mv bigc-*/bigc /usr/local/bin; bigc dev >/var/log/bigc.log 2>&1 & bigc status --wait")
	mainJob(unpacked)
	installed.run(installLine(dist))
	mainJob(installed)
}

func TestInteropMainJobFromAClone(t *testing.T) {
	t.Parallel()
	h, clone := newLAN(t).add(), TempDir(t)
	onMachine(t, "git", "clone", "--quiet", "file://"+Root(), clone)
	onMachine(t, "make", "-C", clone, "build")
	h.run("cp " + clone + "/bin/bigc /usr/local/bin; bigc dev --nodes 3 >/var/log/bigc.log 2>&1 & bigc status --wait --nodes 3")
	mainJob(h)
}

func onMachine(t *testing.T, command ...string) {
	t.Helper()
	if r := Capture(t, exec.Command(command[0], command[1:]...)); r.Status != 0 {
		t.Fatalf("%q: %s%s", command, r.Stdout, r.Stderr)
	}
}

// No container engine is involved: a host stands in for the container.
func TestInteropDockerfileCommandServesOtherHosts(t *testing.T) {
	t.Parallel()
	dockerfile, err := os.ReadFile(filepath.Join(Root(), "Dockerfile"))
	Check(t, err)
	_, command, _ := strings.Cut(string(dockerfile), "\nCMD ")
	var quoted []string
	for _, arg := range JSON[[]string](t, command) {
		quoted = append(quoted, "'"+strings.ReplaceAll(arg, "'", `'\''`)+"'")
	}
	l := newLAN(t)
	fixture, client := l.add(), l.add()
	for _, h := range l.hosts {
		h.run("cp " + Binary(t) + " /usr/local/bin")
	}
	fixture.run("BIGC_TRUST=10.74.70.0/24 " + strings.Join(quoted, " ") + " >/var/log/bigc.log 2>&1 & bigc status --wait")
	client.want(fixture.addr, "bigc --addr "+fixture.addr+" --as nobody node ls | awk 'NR == 2 { print $1 }'")
	client.want("NOBODY", "export BIGC_AS=nobody BIGC_ADDR="+fixture.addr+`
		echo nobody | bigc fs put - /tmp/name
		bigc run --input /tmp/name -- tr a-z A-Z`)
	client.want("imok", fourLetters(fixture))
}
