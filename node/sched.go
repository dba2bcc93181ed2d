package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/user"
	"path/filepath"
	"runtime"

	"bigc/consensus/coordinator"
	"bigc/node/api"
	"bigc/sched/allocator"
	"bigc/sched/job"
	"bigc/sched/keeper"
	"bigc/sched/nodemanager"
	"bigc/sched/rm"
)

const tasksDir = "tasks"

func (n *Node) wireScheduler() error {
	jobs := job.NewMachine()
	g, err := n.openGroup("rm", jobs)
	if err != nil {
		return err
	}
	role := rm.New(g, jobs, n.transport, n.files)
	n.spawn(func(ctx context.Context) error {
		role.Run(ctx)
		return nil
	})
	n.front.ServeJobs(role)
	if n.Gateway {
		return nil
	}

	cfg, err := n.taskConfig()
	if err != nil {
		return err
	}
	manager, err := nodemanager.Open(cfg)
	if err != nil {
		return err
	}
	n.spawn(func(ctx context.Context) error {
		<-ctx.Done()
		if manager.Close(); n.Temporary {
			n.stopTasks()
		}
		return nil
	})
	return nil
}

// leave returns why the node stops. If it was removed, its tasks end too: they
// run elsewhere by now, and no RM will reach them again.
func (n *Node) leave(why error) error {
	if errors.Is(why, coordinator.ErrRemoved) {
		n.stopTasks()
	}
	return why
}

func (n *Node) stopTasks() {
	if err := keeper.Shutdown(n.keeperDir()); err != nil {
		slog.Error("cannot stop the tasks", "err", err)
	}
}

func (n *Node) keeperDir() keeper.Dir { return keeper.Dir(filepath.Join(n.Dir, tasksDir)) }

func (n *Node) taskConfig() (cfg nodemanager.Config, err error) {
	self, err := os.Executable()
	if err != nil {
		return cfg, err
	}
	cfg = nodemanager.Config{
		Dir: n.keeperDir(), Keeper: []string{self, "keeper"}, Transport: n.transport, Files: n.files,
		Capacity:      allocator.Resources{MilliCPUs: int64(math.Round(1000 * cmp.Or(n.CPUs, float64(runtime.NumCPU())))), Memory: n.Memory},
		SharedAccount: n.SharedAccount,
		Env: []string{
			"PATH=" + cmp.Or(os.Getenv("PATH"), "/usr/local/bin:/usr/bin:/bin") + ":" + filepath.Dir(self),
			"BIGC_ADDR=" + n.taskAddr(),
		},
	}
	if me, err := user.Current(); err == nil { // without a name, only root's jobs run here
		cfg.User = me.Username
	}
	if n.Memory == 0 {
		cfg.Capacity.Memory, err = spareMemory()
	}
	return cfg, err
}

// taskAddr is the node's bare address where that is enough, so that scripts can use it as a host.
func (n *Node) taskAddr() string {
	self := n.transport.Self()
	if self.PortOffset == 0 {
		return self.IP.String()
	}
	return self.Addr(api.Port).String()
}

// spareMemory is the host's memory, less a fifth for the system and for bigc.
func spareMemory() (int64, error) {
	var kilobytes int64
	info, err := os.ReadFile("/proc/meminfo")
	if err == nil {
		_, err = fmt.Sscanf(string(info), "MemTotal: %d kB", &kilobytes)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot tell how much memory the host has (%w): give --mem", err)
	}
	return kilobytes << 10 / 5 * 4, nil
}
