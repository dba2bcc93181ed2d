//go:build interop && linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// systemdBoot makes systemd a host's first process. It gets a cgroup and a /dev of its
// own, cannot change the kernel's settings, and knows none of the machine's units,
// some of which would clean /tmp.
const systemdBoot = `
	echo 0 >"$cgroup/cgroup.procs"
	exec unshare --cgroup sh -ec '
		mount -o bind,ro /proc/sys /proc/sys
		mount -t sysfs -o ro sysfs /sys
		mount -t cgroup2 cgroup2 /sys/fs/cgroup
		mkdir /run/dev
		mount -t tmpfs -o mode=755 tmpfs /run/dev
		cp -a /dev/null /dev/zero /dev/random /dev/urandom /run/dev
		mount --move /run/dev /dev
		cd /etc/systemd/system
		for target in sysinit basic multi-user; do echo [Unit] >$target.target; done
		mkdir bigc.service.d
		printf "[Service]\nStandardOutput=append:/var/log/bigc.log\n" >bigc.service.d/log.conf
		echo
		exec env container=test SYSTEMD_UNIT_PATH=$PWD SYSTEMD_GENERATOR_PATH=/run/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/run/none \
			/lib/systemd/systemd --unit=multi-user.target --log-target=null --show-status=no'
`

// ownCgroup makes a cgroup that is removed when the test ends, or its process does.
func ownCgroup(t *testing.T) string {
	r := Capture(t, exec.Command("sh", "-c", "findmnt -nft cgroup2 -o TARGET | tr -d '\n'"))
	if r.Stdout == "" {
		t.Skip("no cgroup2 file system is mounted")
	}
	dir, err := os.MkdirTemp(filepath.Clean(r.Stdout), "bigc-test-")
	Check(t, err)
	Check(t, os.Chmod(dir, 0o755))
	janitor := exec.Command("setsid", "sh", "-c", `cat; for try in $(seq 100); do find "$0" -depth -type d -delete && exit; sleep 0.1; done; exit 1`, dir)
	alive, err := janitor.StdinPipe()
	Check(t, err)
	Check(t, janitor.Start())
	t.Cleanup(func() {
		alive.Close()
		Check(t, janitor.Wait())
	})
	return dir
}

func TestLongSystemdRunsTheNode(t *testing.T) {
	if _, err := os.Stat("/lib/systemd/systemd"); err != nil {
		t.Skip("systemd is not installed")
	}
	l := newLAN(t)
	first := l.cluster(1, "BIGC_CPUS=0.1")[0] // too small for any task
	h := l.boot("cgroup=" + ownCgroup(t) + systemdBoot)
	h.await("systemctl is-active multi-user.target")
	line := first.joinLine()
	const process = "systemctl show --value -p MainPID bigc"

	h.run(`export BIGC_DIR='/var/lib/a %h $b "c" \d'; ` + line)
	h.want("", "systemd-analyze verify /etc/systemd/system/bigc.service 2>&1")
	h.want("enabled", "systemctl is-enabled bigc")
	h.want("", "grep -rls bigc-joi[n]- /etc/systemd /etc/bigc.env /proc/$("+process+")/environ || true")
	mainJob(h)

	gate := startTask(h)
	for _, restart := range []string{"systemctl restart bigc", "kill -9 $(" + process + ")", line} {
		before := h.run(process)
		h.run(restart)
		h.await("test $(" + process + ") != " + before + "; bigc status")
		h.run("kill -0 $(cat tasks)")
	}
	h.run("touch " + gate)
	h.await("bigc job status 2 | grep 'state *succeeded'")
	h.want("1", "wc -l <tasks")

	h.run("systemctl stop bigc; mv /var/lib/a* /run/disk; systemctl start bigc")
	h.await("grep 'holds no node to resume' /var/log/bigc.log")
	h.run(`. /etc/bigc.env; test -z "$(ls -A "$BIGC_DIR")"; mv /run/disk /var/lib/disk; mv -T /var/lib/disk "$BIGC_DIR"`)
	awaitWhole(t, l.hosts)
	checkMainJob(h)

	h.run(line + " -s -- --uninstall")
	h.want("", "ls -A /usr/local/bin; find /etc/systemd -name bigc.service; test -f /var/lib/a*/node.json")
	h.await("! grep -qx bigc /proc/[0-9]*/comm")
}
