//go:build interop

package e2e

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// oddNames must survive every interface.
var oddNames = []string{"with space", "100%", "50%20off", "a+b", "#1", "数据.txt"}

func hadoopJars() string { return filepath.Join(os.Getenv("JARS"), "hadoop-suite", "*") }

// hadoopClasses compiles the programs of testdata/hadoop-suite, once.
var hadoopClasses = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(buildDir, "hadoop-suite")
	sources, _ := filepath.Glob(filepath.Join(Root(), "testdata", "hadoop-suite", "*.java"))
	args := append([]string{"-J-XX:TieredStopAtLevel=1", "--release=25", "-proc:none", "-sourcepath", dir, "-d", dir, "-cp", hadoopJars()}, sources...)
	if out, err := exec.Command("javac", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("javac, whose jars make interop fetches: %w\n%s", err, out)
	}
	return dir, nil
})

// hadoopHost is a place where stock clients run.
type hadoopHost struct {
	t *testing.T
	// conf is HADOOP_CONF_DIR, and dir the working directory.
	conf, dir string
}

// configured is a host after `eval "$(bigc env)"` at n. The directory's name tries the quoting.
func configured(t *testing.T, n *Node, flags ...string) hadoopHost {
	h := hadoopHost{t: t, dir: t.TempDir()}
	lines := n.Run(append([]string{"env", "--dir", filepath.Join(h.dir, `it's a "$(conf)"`)}, flags...)...)
	out, err := exec.Command("sh", "-c", `eval "$1"; printf %s "$HADOOP_CONF_DIR"`, "sh", lines).Output()
	Check(t, err)
	h.conf = string(out)
	return h
}

// unconfigured is a host that knows one address, and has every other setting at its default.
func unconfigured(t *testing.T, uri string) hadoopHost {
	h := hadoopHost{t: t, conf: t.TempDir(), dir: t.TempDir()}
	site := "<configuration><property><name>fs.defaultFS</name><value>" + uri + "</value></property></configuration>"
	Check(t, os.WriteFile(filepath.Join(h.conf, "core-site.xml"), []byte(site), 0o644))
	return h
}

// command keeps a client's files in the test's directory, and its JVM away from DNS.
func (h hadoopHost) command(name string, args ...string) *exec.Cmd {
	hostname, err := os.Hostname()
	Check(h.t, err)
	hosts := filepath.Join(h.dir, "hosts")
	Check(h.t, os.WriteFile(hosts, []byte("127.0.0.1 localhost "+hostname+"\n"), 0o644))
	cmd := exec.CommandContext(h.t.Context(), name, args...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = h.dir, diesWithTest(), time.Second
	cmd.Env = append(Environ(), "HADOOP_CONF_DIR="+h.conf, "LC_ALL=C.UTF-8", "TMPDIR="+h.dir,
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx1g -Djdk.net.hosts.file="+hosts+" -Djava.io.tmpdir="+h.dir)
	return cmd
}

func (h hadoopHost) java(class string, args ...string) *exec.Cmd {
	Binary(h.t) // which makes buildDir
	classes, err := hadoopClasses()
	Check(h.t, err)
	return h.command("java", append([]string{"-cp", strings.Join([]string{h.conf, classes, hadoopJars()}, ":"), class}, args...)...)
}

// output runs a command that must succeed.
func (h hadoopHost) output(cmd *exec.Cmd) string {
	h.t.Helper()
	r := Capture(h.t, cmd)
	if r.Status != 0 {
		h.t.Fatalf("%v exited with %d:\n%s\n%s", cmd.Args, r.Status, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// driver is a running Driver.java.
type driver struct {
	t       *testing.T
	cmd     *exec.Cmd
	steps   io.Writer
	answers *bufio.Reader
}

func (h hadoopHost) drive(env ...string) *driver {
	cmd := h.java("Driver")
	cmd.Env, cmd.Stderr = append(cmd.Env, env...), h.t.Output()
	steps, err := cmd.StdinPipe()
	Check(h.t, err)
	answers, err := cmd.StdoutPipe()
	Check(h.t, err)
	Check(h.t, cmd.Start())
	h.t.Cleanup(func() { _ = cmd.Wait() }) // it has been killed
	return &driver{h.t, cmd, steps, bufio.NewReader(answers)}
}

func (d *driver) try(words ...string) (r Result) {
	d.t.Helper()
	fmt.Fprintln(d.steps, strings.Join(words, "\t"))
	line, err := d.answers.ReadString('\n')
	Check(d.t, err)
	answer := strings.Split(strings.TrimSuffix(line, "\n"), " ")
	decode := func(text string) string {
		data, err := base64.StdEncoding.DecodeString(text)
		Check(d.t, err)
		return string(data)
	}
	r.Status, err = strconv.Atoi(answer[0])
	Check(d.t, err)
	r.Stdout, r.Stderr = decode(answer[1]), decode(answer[2])
	return r
}

func (d *driver) run(words ...string) string {
	d.t.Helper()
	r := d.try(words...)
	if r.Status != 0 {
		d.t.Fatalf("%q ended with %d: %s%s", words, r.Status, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// do runs steps that are parted by semicolons, and returns what the last one printed.
func (d *driver) do(script string) (out string) {
	d.t.Helper()
	for step := range strings.SplitSeq(script, ";") {
		out = d.run(strings.Fields(step)...)
	}
	return out
}

// want compares words, so that the widths of columns do not matter.
func (d *driver) want(script string, want any) {
	d.t.Helper()
	if got := d.do(script); !slices.Equal(strings.Fields(got), strings.Fields(fmt.Sprint(want))) {
		d.t.Errorf("%s printed %q, want %q", script, got, fmt.Sprint(want))
	}
}

func (d *driver) shows(script, part string) {
	d.t.Helper()
	if got := d.do(script); !strings.Contains(got, part) {
		d.t.Errorf("%s printed %q, without %q", script, got, part)
	}
}

func (d *driver) refuses(step, why string) {
	d.t.Helper()
	if r := d.try(strings.Fields(step)...); r.Status == 0 || !strings.Contains(r.Stdout+r.Stderr, why) {
		d.t.Errorf("%s gave %+v, want a failure with %q", step, r, why)
	}
}
