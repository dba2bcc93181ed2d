//go:build interop

package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bigc/node/e2e"
	"bigc/node/e2e/apachezk"
)

// kazooPasses is how many of kazoo's tests pass against Apache ZooKeeper. The rest are skipped:
// they control the server, or need gevent, eventlet or Kerberos.
const kazooPasses = 306

// kazooUsers are the ones that the suite logs in as.
var kazooUsers = map[string]string{"jaasuser": "jaas_password", "super": "super_secret"}

// kazooLeftOut names the tests that dial or bind addresses of their own choosing, one
// that stops servers from a thread, where it cannot be skipped, and those of reconfig.
// ZooKeeper by default refuses that as bigc does, with an error on which kazoo hangs.
const kazooLeftOut = "not (test_connection_timeout or test_invalid_hostname or TestReconfig or TestReadOnlyMode)"

func TestInteropKazooSuite(t *testing.T) {
	c := e2e.Start(t, 3)
	for user, password := range kazooUsers {
		if r := (zkUser{t: t, n: c.Any()}).try(password, "user", "add", user); r.Status != 0 {
			t.Fatal(r.Stderr)
		}
	}
	kazooSuite(t, zkAddrs(c.Other(c.Holder("coordinator")))[0])
}

func TestLongKazooSuiteOnApacheZooKeeper(t *testing.T) {
	jaas := "Server { org.apache.zookeeper.server.auth.DigestLoginModule required"
	for user, password := range kazooUsers {
		jaas += " user_" + user + `="` + password + `"`
	}
	file := filepath.Join(t.TempDir(), "jaas.conf")
	e2e.Check(t, os.WriteFile(file, []byte(jaas+"; };"), 0o600))
	kazooSuite(t, apachezk.Start(t, 1, "-Djava.security.auth.login.config="+file, "-Dzookeeper.fips-mode=false",
		"-Dzookeeper.authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider")[0].Addr)
}

// kazooSuite runs the tests that come in kazoo's package. It takes one server, because
// they expect one client to see another's write without a sync.
func kazooSuite(t *testing.T, addr string) {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, zkSetting(t, "INTEROP_PYTHON"), "-B", "-m", "pytest", "--pyargs", "kazoo.tests", "-k", kazooLeftOut,
		"-p", "external_ensemble", "-p", "no:cacheprovider", "--tb", "short", "--quiet", "--disable-warnings", "-o", "faulthandler_timeout=120")
	cmd.Dir, cmd.Env = t.TempDir(), []string{
		"PYTHONPATH=" + filepath.Join(e2e.Root(), "testdata", "zookeeper"), "ENSEMBLE=" + addr, "ZOOKEEPER_VERSION=3.9.6",
	}
	r := e2e.Capture(t, cmd)
	if t.Log(r.Stdout, r.Stderr); r.Status != 0 || !strings.Contains(r.Stdout, fmt.Sprint("\n", kazooPasses, " passed,")) {
		t.Errorf("pytest exited with %d, and %d tests should pass", r.Status, kazooPasses)
	}
}

// zkSetting returns a variable that the Makefile sets.
func zkSetting(t *testing.T, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set: run make interop", name)
	}
	return value
}
