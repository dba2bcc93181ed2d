package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestEnvConfiguresStockClients(t *testing.T) {
	t.Parallel()
	n := Start(t, 1).Any()
	home := filepath.Join(t.TempDir(), "it's $(false) `false` \"a\"\nhome")
	cmd := n.Command("env", "--nameservice", "prod")
	cmd.Env = append(cmd.Env, "XDG_CONFIG_HOME="+home)
	site, err := exec.Command("sh", "-ec", `eval "$1"; cat "$HADOOP_CONF_DIR"/*.xml`, "sh", Capture(t, cmd).Stdout).Output()
	Check(t, err)
	for _, part := range []string{">hdfs://prod<", ">prod,bigc<", ">" + n.Addr + ":8020<"} {
		if !strings.Contains(string(site), part) {
			t.Errorf("%s is not in %s", part, site)
		}
	}

	dir := t.TempDir()
	n.Run("env", "--dir", dir)
	n.Run("env", "--dir", dir)
	Check(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte("<configuration/>"), 0o644))
	WantRefusal(t, n.Try("env", "--dir", dir), "core-site.xml was not written by bigc")
	WantRefusal(t, n.Try("env", "--nameservice", "hdfs://prod"), "not a nameservice")
}
