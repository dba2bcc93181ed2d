//go:build interop

package e2e

import (
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// verdicts has the names of a suite's tests under PASS, SKIP and FAIL.
type verdicts map[string][]string

func (v verdicts) want(t *testing.T, passes int, failures ...string) {
	t.Helper()
	for _, verdict := range slices.Sorted(maps.Keys(v)) {
		t.Log(verdict, len(v[verdict]))
	}
	slices.Sort(v["FAIL"])
	if len(v["PASS"]) != passes || !slices.Equal(v["FAIL"], failures) {
		t.Errorf("want %d passes and the failures %q; got %d, %q, and the skips %q", passes, failures, len(v["PASS"]), v["FAIL"], v["SKIP"])
	}
}

func (h hadoopHost) contracts() verdicts {
	v := verdicts{}
	for line := range strings.Lines(h.output(h.java("Contracts"))) {
		if parts := strings.Split(line, "\t"); len(parts) == 3 {
			if v[parts[0]] = append(v[parts[0]], parts[1]); parts[0] == "FAIL" {
				h.t.Log(strings.TrimSpace(line))
			}
		}
	}
	return v
}

// contractsPassed is how many of Hadoop's contract tests pass on HDFS itself.
const contractsPassed = 368

// failOnHDFS expect to be denied something, and the suite runs as a superuser.
var failOnHDFS = []string{"MainOperations.testGlobStatusThrowsExceptionForUnreadableDir", "MainOperations.testListStatusThrowsExceptionForUnreadableDir"}

func TestInteropHadoopContracts(t *testing.T) {
	// The one more failure asks to enter safe mode, which bigc refuses.
	configured(t, Start(t, 3).Any()).contracts().want(t, contractsPassed-1, append(failOnHDFS, "SafeMode.testSafeMode")...)
}

func TestInteropGoHDFSSuite(t *testing.T) {
	const module = "github.com/colinmarc/hdfs/v2"
	n := Start(t, 3).Any()
	h := configured(t, n)
	suite := filepath.Join(h.dir, "suite")
	goTool := func(args ...string) string {
		return strings.TrimSpace(h.output(exec.Command("go", append([]string{"-C", filepath.Join(Root(), "testdata", "gohdfs")}, args...)...)))
	}
	goTool("test", "-c", "-vet=off", "-o", suite, module)
	source := goTool("list", "-m", "-f", "{{.Dir}}", module)
	n.Run("fs", "mkdir", "/_test")
	n.Run("fs", "chmod", "777", "/_test")
	n.Run("fs", "put", filepath.Join(source, "testdata", "foo.txt"), "/_test")
	n.Run("fs", "put", "--block-size=1M", filepath.Join(source, "testdata", "mobydick.txt"), "/_test")

	// The tests left out dial a port of this host that is not theirs.
	cmd := h.command(suite, "-test.v", "-test.skip=^TestNewWith", "-test.timeout=4m")
	cmd.Dir = source
	r := Capture(t, cmd)
	v := verdicts{}
	for _, found := range regexp.MustCompile(`(?m)^--- (\w+): (\w+)`).FindAllStringSubmatch(r.Stdout, -1) {
		v[found[1]] = append(v[found[1]], found[2])
	}
	v.want(t, 148, "TestAllowSnapshot", "TestDeleteSnapshot", "TestDisallowSnapshot", "TestSnapshot")
	if t.Failed() {
		t.Log(regexp.MustCompile(`(?m)^(=== RUN|--- PASS).*\n`).ReplaceAllString(r.Stdout, ""), r.Stderr)
	}
}
