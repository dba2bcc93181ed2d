//go:build interop && linux

package e2e

import (
	"fmt"
	"testing"
)

func TestInteropHadoopClientsOnOtherHosts(t *testing.T) {
	t.Parallel()
	l := newLAN(t)
	// The gateway is trusted too, and its kernel's word counts all the same.
	member, gateway := l.cluster(1, "BIGC_TRUST=10.74.70.2/31")[0], l.add()
	gateway.run("export BIGC_GATEWAY=true; " + member.joinLine())
	awaitWhole(t, l.hosts)
	trusted, stranger := l.add(), l.add()
	member.as("alice").run("echo secret | bigc fs put - /tmp/private; bigc fs chmod 600 /tmp/private")
	rclone := func(at *host, user, command string) string {
		return fmt.Sprintf("rclone --config= --retries=1 --low-level-retries=1 --hdfs-namenode=%s:8020 --hdfs-username=%s %s", at.addr, user, command)
	}
	const read = "cat :hdfs:/tmp/private"

	for _, at := range []*host{member, gateway} {
		gateway.as("alice").want("secret", rclone(at, "alice", read))
		gateway.as("bob").refuses(rclone(at, "bob", read), "AccessControlException")
		gateway.as("bob").refuses(rclone(at, "alice", read), "permission denied")
		gateway.want("secret", rclone(at, "alice", read))
	}
	trusted.as("bob").want("secret", rclone(member, "alice", read))
	trusted.refuses(rclone(member, "root", read), "permission denied")
	stranger.refuses(rclone(member, "alice", read), "permission denied")

	// Java shows the reason.
	shell := fmt.Sprintf("java -XX:TieredStopAtLevel=1 -cp '%s:%s' org.apache.hadoop.fs.FsShell -ls /",
		unconfigured(t, "hdfs://"+member.addr).conf, hadoopJars())
	stranger.refuses("echo 127.0.0.1 $(hostname) >>/etc/hosts; "+shell, "is not in this cluster")
}
