//go:build interop

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// oddTree makes a directory with a file of each odd name, from empty to several blocks of 1 MiB.
func oddTree(t *testing.T) string {
	dir := t.TempDir()
	for i, name := range oddNames {
		data := make([]byte, i*i*100_003)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(data)
		Check(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	return dir
}

// wantTree checks, through bigc's own command, that remote has just the files of local.
func wantTree(t *testing.T, n *Node, local, remote string) {
	t.Helper()
	fetched := filepath.Join(t.TempDir(), "fetched")
	n.Run("fs", "get", "-r", remote, fetched)
	wantSameTrees(t, local, fetched)
}

func wantSameTrees(t *testing.T, a, b string) {
	t.Helper()
	if out, err := exec.Command("diff", "-r", a, b).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func TestInteropHadoopShell(t *testing.T) {
	c := Start(t, 3)
	n := c.Any()
	h := configured(t, n)
	d, tree := h.drive(), oddTree(t)
	local := func(name string) string { return filepath.Join(h.dir, name) }
	Check(t, os.WriteFile(local("abc"), []byte("abc\n"), 0o644))

	d.do("dfs -D dfs.blocksize=1m -put " + tree + " /odd; dfs -mv /odd /moved; dfs -cp /moved /odd; dfs -get /odd " + local("back"))
	wantTree(t, n, tree, "/odd")
	wantSameTrees(t, tree, local("back"))
	// This is the class behind `hdfs dfs`, in a process of its own.
	listed := h.output(h.java("org.apache.hadoop.fs.FsShell", "-ls", "-C", "/odd"))
	for _, name := range oddNames {
		if !strings.Contains(listed, "/odd/"+name+"\n") {
			t.Errorf("%q is not among %q", name, listed)
		}
	}

	d.want("dfs -mkdir -p /d/e; dfs -put abc /d/f; dfs -appendToFile abc /d/f; dfs -cat /d/f", "abc abc")
	d.want("dfs -truncate -w 6 /d/f; dfs -tail /d/f", "abc ab")
	d.want("dfs -put abc /d/g; dfs -put abc /d/h; dfs -concat /d/f /d/g /d/h; dfs -cat /d/f", "abc ababc abc")
	d.want("dfs -chmod 640 /d/f; dfs -chown alice:staff /d/f; dfs -setrep -w 2 /d/f; dfs -stat %a,%u,%g,%r,%b /d/f", "640,alice,staff,2,14")
	d.shows("dfs -touch -t 20200102:030405 /d/f; dfs -ls /d", "2020-01-02 03:04 /d/f")
	d.want("dfs -du /d/f", "14 28 /d/f")
	d.want("dfs -touchz /d/e/empty; dfs -count /d", "2 2 14 /d")
	d.want("dfs -find /d -name emp*", "/d/e/empty")
	d.want("dfs -ls -C /d/*/e?pty", "/d/e/empty")
	d.shows("dfs -setfattr -n user.a -v b /d/f; dfs -getfattr -d /d/f", `user.a="b"`)
	d.shows("dfs -cp -ptopxa /d/f /d/copy; dfs -getfattr -n user.a /d/copy", `user.a="b"`)
	d.refuses("dfs -setfattr -x user.b /d/f", "No matching attributes")
	d.shows("dfs -getfacl /d/f", "group::r--")
	d.shows("dfs -ls -e /d", "Replicated")
	d.shows("dfs -df /", "hdfs://bigc")
	d.shows("dfsadmin -report", "Live datanodes (3)")
	d.shows("dfsadmin -safemode get", "OFF")
	d.want("haadmin -getServiceState nn2", "active")

	d.do("dfs -mkdir /q; dfsadmin -setQuota 2 /q; dfsadmin -setSpaceQuota 1m /q; dfs -touchz /q/1")
	d.want("dfs -count -u /q", "2 0 1048576 1048576 /q")
	d.refuses("dfs -touchz /q/2", "quota")
	d.refuses("dfs -appendToFile abc /q/1", "quota")

	d.refuses("dfs -put abc /d/f", "File exists")
	d.refuses("dfs -cat /nothing", "No such file")
	d.refuses("dfs -rmdir /d", "not empty")
	d.refuses("dfs -mkdir -p /d/f/g", "not a directory")
	d.refuses("dfs -createSnapshot /d", "bigc has no snapshots")
	d.refuses("dfs -setfacl --set user::rwx,user:bob:r--,group::r--,other::--- /d", "bigc has no ACLs")
	d.refuses("crypto -createZone -keyName k -path /d/e", "bigc has no encryption zones")
	d.refuses("ec -setPolicy -path /d -policy XOR-2-1-1024k", "bigc has no erasure coding")

	bob := h.drive("HADOOP_USER_NAME=bob")
	bob.refuses("dfs -cat /d/f", "Permission denied")
	bob.refuses("dfs -rm /d/f", "Permission denied")
	bob.want("dfs -put abc mine; dfs -stat %u /user/bob/mine", "bob")
	bob.want("dfs -rm mine; dfs -cat /user/bob/.Trash/Current/user/bob/mine", "abc")
	bob.want("dfs -expunge -immediate; dfs -put abc gone; dfs -rm -skipTrash gone; dfs -find . -name mine; dfs -ls -R -C /user/bob", "/user/bob/.Trash")
}

func TestInteropRclone(t *testing.T) {
	n := Start(t, 3).Any()
	h, tree := hadoopHost{t: t, dir: t.TempDir()}, oddTree(t)
	rclone := func(args ...string) string {
		return h.output(h.command("rclone", append(args, "--config=", "--cache-dir", h.dir, "--retries=1", "--low-level-retries=1",
			"--hdfs-namenode", n.Addr+":8020", "--hdfs-username=alice")...))
	}
	rclone("copy", tree, ":hdfs:/tmp/sent")
	rclone("moveto", ":hdfs:/tmp/sent", ":hdfs:/tmp/odd")
	wantTree(t, n, tree, "/tmp/odd")

	Check(t, os.Remove(filepath.Join(tree, oddNames[1])))
	Check(t, os.WriteFile(filepath.Join(tree, oddNames[2]), []byte("changed"), 0o644))
	rclone("sync", tree, ":hdfs:/tmp/odd")
	rclone("copy", ":hdfs:/tmp/odd", "back")
	wantSameTrees(t, tree, filepath.Join(h.dir, "back"))
	if listed := n.Run("fs", "ls", "/tmp/odd"); !strings.Contains(listed, "alice") {
		t.Errorf("the files are not alice's: %s", listed)
	}
	rclone("about", ":hdfs:/")
	rclone("purge", ":hdfs:/tmp/odd")
	if left := rclone("lsf", ":hdfs:/tmp"); left != "" {
		t.Errorf("purge left %q", left)
	}
}

func (h hadoopHost) python(script string, args ...string) *exec.Cmd {
	return h.command(os.Getenv("INTEROP_PYTHON"), append([]string{filepath.Join(Root(), "testdata", script)}, args...)...)
}

func TestInteropSparkParquet(t *testing.T) {
	n := Start(t, 3).Any()
	h := configured(t, n)
	cmd := h.python("spark/parquet.py", append([]string{"/warehouse/sales"}, oddNames...)...)
	cmd.Env = append(cmd.Env, "SPARK_LOCAL_IP=127.0.0.1")
	var want strings.Builder
	for i, name := range oddNames {
		var count, sum int64
		for id := i; id < 200_000; id += len(oddNames) {
			count, sum = count+1, sum+int64(id)
		}
		fmt.Fprintf(&want, "%s\t%d\t%d\n", name, count, sum)
	}
	if got := h.output(cmd); got != want.String() {
		t.Errorf("Spark read back\n%s, want\n%s", got, &want)
	}
	if listed := n.Run("fs", "ls", "/warehouse/sales"); !strings.Contains(listed, "_SUCCESS") || strings.Contains(listed, "_temporary") {
		t.Errorf("the table is not committed in the cluster: %s", listed)
	}
}

func TestInteropPyarrow(t *testing.T) {
	for _, way := range []string{"WebHDFS", "libhdfs"} {
		t.Run(way, func(t *testing.T) {
			if way == "libhdfs" && os.Getenv("ARROW_LIBHDFS_DIR") == "" {
				t.Skip("no package has libhdfs.so: set ARROW_LIBHDFS_DIR to lib/native of a Hadoop release, and JAVA_HOME")
			}
			n := Start(t, 1).Any()
			if way == "WebHDFS" {
				way = webAddr(n)
			}
			h := configured(t, n)
			jars, _ := filepath.Glob(hadoopJars() + ".jar")
			cmd := h.python("hadoop-suite/arrow.py", append([]string{way}, oddNames...)...)
			cmd.Env = append(cmd.Env, "CLASSPATH="+h.conf+":"+strings.Join(jars, ":"), "AWS_EC2_METADATA_DISABLED=true")
			h.output(cmd)
			if got := n.Run("fs", "cat", "/arrow/log"); got != "one two" {
				t.Errorf("the appended file has %q", got)
			}
		})
	}
}
