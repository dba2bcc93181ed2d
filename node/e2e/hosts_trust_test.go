//go:build interop && linux

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"bigc/consensus/gossip"
	"bigc/node"
)

// knock is a script that sends a port some text, and prints all that comes back.
// The port may close between two of its lines.
func knock(to *host, port int, text string) string {
	return fmt.Sprintf(`timeout 30 bash -c 'trap "" PIPE; exec 3<>/dev/tcp/%s/%d; printf "%s" >&3 2>/dev/null; cat <&3 2>/dev/null || true'`, to.addr, port, text)
}

func fourLetters(to *host) string { return knock(to, 2181, "ruok") }

// outsider is a host that has the command, and is no member.
func (l *lan) outsider(member *host) *host {
	h := l.add()
	h.run(member.joinLine() + " -s -- --client")
	return h
}

func TestInteropOutsiderIsRefusedOnEveryPort(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	member := l.cluster(1, "")[0]
	out := l.outsider(member)
	member.want("imok", fourLetters(member))

	ports := []int{gossip.Port}
	for _, port := range node.Ports {
		ports = append(ports, port.Number)
	}
	for _, port := range ports {
		if got := out.run(knock(member, port, `GET / HTTP/1.0\r\nHost: localhost\r\n\r\n`)); strings.Contains(got, "200 OK") {
			t.Errorf("port %d answered %q", port, got)
		}
		remedy := regexp.MustCompile(fmt.Sprintf(`refused a client" from=%s port=%d .*bigc token create`, out.addr, port))
		Eventually(t, fmt.Sprint("the log names the remedy for port ", port), func() bool { return remedy.MatchString(member.log()) })
	}
	out.want("", fourLetters(member))
	for _, command := range []string{"status", "zk ls /", "fs ls /", "run -- true", "token create --join", "--as alice job ls"} {
		out.refuses("bigc --addr "+member.addr+" "+command, "is not in this cluster")
	}
	out.refuses("curl -sk --fail-with-body https://"+member.addr+":7470/metrics", "is not in this cluster")
	out.run("curl -fsS http://" + member.addr + ":7470/healthz http://" + member.addr + ":7470/readyz")
}

func TestInteropTokenWorksFromOutside(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	members := l.cluster(3, "")
	out := l.outsider(members[0]).as("bob")
	login := func(user string) string {
		return "export BIGC_ADDR=" + members[1].addr + " BIGC_TOKEN=" + members[0].run("bigc token create --user "+user) + "\n"
	}
	alice, root := login("alice"), login("root")

	out.run(alice + `bigc status; bigc node ls
		bigc zk create /a one; bigc zk set /a two; test $(bigc zk get /a) = two; bigc zk ls / | grep -x a; bigc zk rm /a
		head -c 3000000 /dev/urandom >sent
		bigc fs mkdir /tmp/d; bigc fs put --block-size 1M sent /tmp/d/a; bigc fs mv /tmp/d/a /tmp/d/b; bigc fs chmod 600 /tmp/d/b
		bigc fs get /tmp/d/b got; cmp sent got; bigc fs cat /tmp/d/b | cmp sent; bigc fs fsck /tmp/d`)
	out.want("alice", alice+"bigc run -- id -un")
	out.want("alice", alice+"bigc job ls >/dev/null; bigc job status 1 >/dev/null; bigc job logs 1")
	out.run(alice + "bigc run -- sleep 200 2>/dev/null & until bigc job status 2 | grep running; do sleep 0.1; done; bigc job kill 2; ! wait $!")
	out.run(alice + `(until grep -qsF ` + members[2].addr + ` screen; do sleep 0.1; done; printf q) |
		TERM=xterm script -qfec 'stty cols 100 rows 30; bigc top' screen`)
	out.run(root + "bigc backup saved; test -s saved")
	if r := out.try(root + "bigc doctor --json"); !json.Valid([]byte(r.Stdout)) {
		t.Errorf("doctor gave %+v", r)
	}
	out.refuses(alice+"bigc token ls", "alice may not")
	out.refuses(alice+"bigc --as bob fs ls /", "may not act as bob")
	out.run(root + "bigc fs chown bob /tmp/d/b")
	out.refuses(alice+"bigc fs cat /tmp/d/b", "alice")
	out.run(alice + "bigc fs rm -r /tmp/d")

	out.run(root + "bigc node remove " + members[2].addr + "; bigc token revoke $(bigc token ls | awk '/alice/ { print $1 }')")
	out.await(alice + "bigc status 2>&1 | grep revoked")
}

func TestInteropTrustedNetworkMayClaimAnyNameButRoot(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	member := l.cluster(1, "BIGC_TRUST=10.74.70.2/32")[0]
	trusted, stranger := l.outsider(member), l.outsider(member)
	bigc := "bigc --addr " + member.addr
	trusted.as("alice").want("alice", bigc+" run -- id -un")
	trusted.as("alice").want("bob", bigc+" --as bob run -- id -un")
	trusted.want("imok", fourLetters(member))
	trusted.refuses(bigc+" run -- id -un", "takes proof")
	trusted.as("alice").refuses(bigc+" --as root token create --join", "takes proof")
	stranger.as("alice").refuses(bigc+" run -- id -un", "is not in this cluster")
}

func TestInteropMembersKernelsNameTheirUsers(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	// A member's word counts even where a mere claim would be believed.
	members, gateway := l.cluster(2, "BIGC_TRUST=10.74.70.0/24"), l.add()
	gateway.run("export BIGC_GATEWAY=true; " + members[0].joinLine())
	awaitWhole(t, l.hosts)
	members[0].as("alice").run("echo secret | bigc fs put - /tmp/private; bigc fs chmod 600 /tmp/private")

	for _, way := range []route{{members[1], members[0]}, {gateway, members[0]}, {gateway, gateway}, {members[1], gateway}} {
		bigc, alice, bob := "bigc --addr "+way.to.addr, way.from.as("alice"), way.from.as("bob")
		alice.want("secret", bigc+" fs cat /tmp/private")
		alice.want("imok", fourLetters(way.to))
		bob.want("bob", bigc+" run -- id -un")
		bob.refuses(bigc+" fs cat /tmp/private", "bob")
		bob.refuses(bigc+" --as alice fs cat /tmp/private", "bob may not act as alice")
		bob.refuses("curl -s --fail-with-body -H 'Bigc-Login: alice' http://"+way.to.addr+":7470/v1/fs/data?path=/tmp/private", "bob")
		bob.refuses(bigc+" token ls", "bob may not")
		way.from.run(bigc + " token ls")
	}
}
