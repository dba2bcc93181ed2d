//go:build interop && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"bigc/node/api"
)

// lan is hosts on a bridge. The bridge and its filter are in a namespace of their
// own, and each host keeps its files in memory. All of it is held up by processes
// that die with the test, so even a killed test leaves only temporary files.
type lan struct {
	t      *testing.T
	bridge int // a process in the bridge's namespace
	hosts  []*host
}

// host has its own network, processes, accounts, and places to install to. It sees
// the machine's other files, the temporary directory among them.
type host struct {
	addr string
	t    *testing.T
	init *exec.Cmd
	user string // whom commands run as
}

const hostPath = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// hostSetup runs as a host's first process. Alice and Bob have other uids on each
// host, since only names may cross between hosts.
const hostSetup = `
	mount --make-rprivate /
	mount -t proc proc /proc
	for dir in /run /var/lib /var/log /usr/local/bin; do mount -t tmpfs -o mode=755 tmpfs $dir; done
	mkdir /run/etc /run/etc.work /run/home
	mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc.work overlay /etc
	mount -t tmpfs -o mode=755 tmpfs /etc/systemd
	mkdir /etc/systemd/system
	rm -f /etc/bigc.env
	grep -E '^(root|nobody):' /etc/passwd >/run/passwd
	cat /run/passwd >/etc/passwd
	uid=$((20000 + 10 * $1))
	for user in alice bob; do
		uid=$((uid + 1))
		echo "$user:x:$uid:$uid::/run/home/$user:/bin/sh" >>/etc/passwd
		echo "$user:x:$uid:" >>/etc/group
		install -d -o $uid -g $uid /run/home/$user
	done
	mkdir /run/home/root
	hostname host$1
	ip link set lo up
`

func newLAN(t *testing.T) *lan {
	if os.Geteuid() != 0 {
		t.Skip("making hosts takes root")
	}
	l := &lan{t: t}
	l.bridge = l.hold(syscall.CLONE_NEWNET, `
		ip link add name lan up type bridge
		nft 'add table bridge lan; add chain bridge lan cuts { type filter hook forward priority 0; }'
		echo; exec sleep infinity`).Process.Pid
	return l
}

// hold starts a script in new namespaces, and returns once it has printed a line.
func (l *lan) hold(namespaces uintptr, script string, args ...string) *exec.Cmd {
	l.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.SysProcAttr = "/", []string{hostPath}, os.Stderr, diesWithTest()
	cmd.SysProcAttr.Cloneflags = namespaces
	ready, err := cmd.StdoutPipe()
	Check(l.t, err)
	Check(l.t, cmd.Start())
	l.t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have been powered off
		_ = cmd.Wait()
	})
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		l.t.Fatalf("could not set up namespaces: %v", err)
	}
	return cmd
}

func (l *lan) atBridge(script string) {
	l.t.Helper()
	if r := Capture(l.t, exec.Command("nsenter", "-n", "-t", fmt.Sprint(l.bridge), "sh", "-ec", script)); r.Status != 0 {
		l.t.Fatalf("%s: %s", script, r.Stderr)
	}
}

// add makes a host with nothing installed. A shell that waits also reaps orphans.
func (l *lan) add() *host { return l.boot("echo; sleep infinity & wait") }

// boot makes a host whose first process goes on to run init, which must print a line.
func (l *lan) boot(init string) *host {
	l.t.Helper()
	n := len(l.hosts) + 1
	h := &host{addr: fmt.Sprint("10.74.70.", n), t: l.t, user: "root"}
	h.init = l.hold(syscall.CLONE_NEWNET|syscall.CLONE_NEWNS|syscall.CLONE_NEWPID|syscall.CLONE_NEWUTS, hostSetup+init, fmt.Sprint(n))
	l.atBridge(fmt.Sprintf("ip link add name port%d master lan up type veth peer name eth0 netns %d", n, h.init.Process.Pid))
	h.run("ip addr add " + h.addr + "/24 dev eth0 && ip link set eth0 up")
	l.hosts = append(l.hosts, h)
	l.t.Cleanup(func() {
		log := h.log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			l.t.Errorf("%s crashed or raced", h.addr)
		}
		if l.t.Failed() {
			l.t.Logf("log of %s:\n%s", h.addr, log[max(0, len(log)-4000):])
		}
	})
	return h
}

// route is one direction between two hosts.
type route struct{ from, to *host }

// cut silently drops the packets on these routes and no others, from one instant on.
func (l *lan) cut(routes ...route) {
	l.t.Helper()
	rules := "flush chain bridge lan cuts"
	for _, p := range routes {
		rules += fmt.Sprintf("; add rule bridge lan cuts ip saddr %s ip daddr %s drop", p.from.addr, p.to.addr)
	}
	l.atBridge("nft '" + rules + "'")
}

// cluster installs n hosts over three racks as an operator would: the first from a
// release, and the others by the line that the first shows. settings go to them all.
func (l *lan) cluster(n int, settings string) (hosts []*host) {
	l.t.Helper()
	line := installLine(localRelease(l.t))
	for i := range n {
		h := l.add()
		h.run(fmt.Sprintf("export BIGC_RACK=r%d %s; %s", i%3, settings, line))
		if hosts = append(hosts, h); i == 0 {
			line = h.joinLine()
		}
	}
	awaitWhole(l.t, hosts)
	return hosts
}

// localRelease returns a directory that is laid out as `make release` does, without
// the cost of its build.
func localRelease(t *testing.T) string {
	t.Helper()
	dir := TempDir(t)
	pack(t, dir, Binary(t))
	return dir
}

func pack(t *testing.T, dir, binary string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `
		name=bigc-linux-$(go env GOARCH)
		mkdir -p $name && cp "$1" $name/bigc && cp "$2/install.sh" .
		tar -c $name | gzip -1 >$name.tar.gz
		sha256sum $name.tar.gz >SHA256SUMS`, "sh", binary, Root())
	cmd.Dir = dir
	if r := Capture(t, cmd); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
}

func installLine(release string) string {
	return fmt.Sprintf("curl -fsS file://%s/install.sh | BIGC_URL=file://%[1]s sh", release)
}

// awaitWhole waits until each of hosts finds the cluster healthy, with just them up,
// and they all name the same three holders.
func awaitWhole(t *testing.T, hosts []*host) (agreed api.Status) {
	t.Helper()
	Eventually(t, "the cluster is whole", func() bool {
		seen := onEach(hosts, (*host).status)
		agreed = seen[0]
		return !slices.ContainsFunc(seen, func(s api.Status) bool {
			r := s.Roles
			spread := len(voters(s)) < 3 || (r.Coordinator != r.NameNode && r.NameNode != r.RM && r.RM != r.Coordinator)
			return !s.Healthy || s.Up() != len(hosts) || r != agreed.Roles || !spread
		})
	})
	return agreed
}

// onEach does something on all hosts at once.
func onEach[T any](hosts []*host, do func(*host) T) []T {
	results := make([]T, len(hosts))
	var wg sync.WaitGroup
	for i, h := range hosts {
		wg.Go(func() { results[i] = do(h) })
	}
	wg.Wait()
	return results
}

func hostAt(hosts []*host, addr string) *host {
	return hosts[slices.IndexFunc(hosts, func(h *host) bool { return h.addr == addr })]
}

func except(hosts []*host, not ...*host) []*host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h *host) bool { return slices.Contains(not, h) })
}

// as returns the host as another of its users sees it.
func (h *host) as(user string) *host { return &host{h.addr, h.t, h.init, user} }

// try runs a shell script on the host, in the user's home, for at most five minutes.
func (h *host) try(script string) Result {
	h.t.Helper()
	home := "/run/home/" + h.user
	cmd := exec.Command("nsenter", "-t", fmt.Sprint(h.init.Process.Pid), "-n", "-m", "-p", "-u", "-C",
		"setpriv", "--reuid", h.user, "--regid", h.user, "--init-groups", "env", "-C", home, "timeout", "300", "sh", "-e")
	// On stdin, so that no token in it shows among the host's processes.
	cmd.Env, cmd.Stdin = []string{hostPath, "HOME=" + home}, strings.NewReader("{\n"+script+"\n} </dev/null")
	return Capture(h.t, cmd)
}

// run is try for a script that must succeed. It returns stdout, trimmed.
func (h *host) run(script string) string {
	h.t.Helper()
	r := h.try(script)
	if r.Status != 0 {
		h.t.Fatalf("%s on %s: %s\nexited with %d: %s%s", h.user, h.addr, script, r.Status, r.Stdout, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

func (h *host) want(out, script string) {
	h.t.Helper()
	if got := h.run(script); got != out {
		h.t.Errorf("%s on %s: %s\nprinted %q, want %q", h.user, h.addr, script, got, out)
	}
}

// refuses checks that a script fails, and says why in these words.
func (h *host) refuses(script, why string) {
	h.t.Helper()
	if r := h.try(script); r.Status == 0 || !strings.Contains(r.Stdout+r.Stderr, why) {
		h.t.Errorf("%s on %s: %s\ngave %+v, want a failure with %q", h.user, h.addr, script, r, why)
	}
}

// await waits until a script succeeds.
func (h *host) await(script string) {
	h.t.Helper()
	Eventually(h.t, script+" on "+h.addr, func() bool { return h.try(script).Status == 0 })
}

// status is the zero Status if the host's node does not answer.
func (h *host) status() (s api.Status) {
	_ = json.Unmarshal([]byte(h.try("bigc status --json").Stdout), &s)
	return s
}

func (h *host) log() string { return h.try("cat /var/log/bigc.log").Stdout }

func (h *host) joinLine() string {
	h.t.Helper()
	return h.run("bigc token create --join 2>&1 >/dev/null | grep curl")
}

// powerOff ends the host and its link at once, so that no connection is closed.
func (h *host) powerOff() {
	h.run("ip link del eth0")
	Check(h.t, h.init.Process.Kill())
}
