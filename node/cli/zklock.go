package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"bigc/consensus/fault"
	"bigc/node/api"
	"bigc/node/leash"
)

// lockUnavailable is the status when a lock was lost or not had in time: EX_TEMPFAIL.
const lockUnavailable ExitStatus = 75

// Contest is what lock and elect have in common.
type Contest struct {
	Name    string        `placeholder:"TEXT" help:"What to tell others of this contender. Default: HOST:PID."`
	Timeout time.Duration `default:"15s" placeholder:"DURATION" help:"How long others wait if this process falls silent, from 4s to 40s. Default: 15s."`
	Path    string        `arg:"" help:"The znode that the contenders share. It is made if need be."`
	Command arguments     `arg:"" passthrough:"partial" help:"The program and its arguments, which no shell reads."`
}

// ZKLock runs a command under a lock.
type ZKLock struct {
	Contest
	Wait *time.Duration `placeholder:"DURATION" help:"Give up if the lock is not free by then. 0 does not wait."`
}

// Help is shown by --help.
func (*ZKLock) Help() string {
	return `Waits for the lock, runs the command, and exits with its status. BIGC_FENCE holds a number
that is higher for each holder. If the lock is lost, the command and all that it started are
stopped. The status is then 75, as it is when --wait runs out.

Example:
    bigc zk lock /locks/backup -- ./backup.sh`
}

// Run implements the command.
func (c *ZKLock) Run(ctx context.Context, env *Env) error {
	if c.Wait != nil && *c.Wait < 0 {
		return fault.Invalid.Errorf("--wait cannot be negative: leave it out to wait for as long as it takes")
	}
	return c.contend(ctx, env, false, c.Wait)
}

// ZKElect runs a command as leader.
type ZKElect struct{ Contest }

// Help is shown by --help.
func (*ZKElect) Help() string {
	return `Is like lock, but after losing the lead it stands again, and runs the command anew when elected.
It ends when the command does so by itself.

Example:
    bigc zk elect --name "$(hostname):8080" /app/leader -- ./scheduler`
}

// Run implements the command.
func (c *ZKElect) Run(ctx context.Context, env *Env) error { return c.contend(ctx, env, true, nil) }

func (c *Contest) contend(ctx context.Context, env *Env, election bool, wait *time.Duration) error {
	if len(c.Command) == 0 {
		return fault.Invalid.Errorf("there is no command to run: give one after --")
	}
	if _, err := exec.LookPath(string(c.Command[0])); err != nil {
		return fmt.Errorf("%w: check the command's name and permissions", err)
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed stderr must not end the command
	host, _ := os.Hostname()
	place := &queuePlace{env: env, wish: api.ZKJoinRequest{
		ZKTarget: zkTarget(c.Path), Name: cmp.Or(c.Name, fmt.Sprint(host, ":", os.Getpid())),
		TimeoutMillis: int32(min(max(c.Timeout, 0), time.Hour).Milliseconds()), Election: election,
	}}
	defer place.leave()
	for {
		fence, err := place.acquire(ctx, wait)
		if err != nil {
			return err
		}
		for _, s := range leash.Passed {
			if !signal.Ignored(s) {
				signal.Notify(signals, s)
			}
		}
		if ctx.Err() != nil { // a signal came just before those
			return ctx.Err()
		}
		status, lost, err := c.hold(place, fence, signals)
		signal.Stop(signals)
		if err != nil || lost == nil {
			return cmp.Or[error](err, ExitStatus(status))
		}
		fmt.Fprintf(env.Stderr, "bigc: lost %s and stopped the command: %s\n", Text(c.Path), Text(lost.Error()))
		if !election || ctx.Err() != nil {
			return lockUnavailable
		}
		place.leave()
	}
}

// hold runs the command, and renews the lock until the last of its processes is gone.
func (c *Contest) hold(place *queuePlace, fence int64, signals <-chan os.Signal) (status int, lost, err error) {
	guard := exec.Command("/proc/self/exe", "zk", "guard", "--")
	for _, arg := range c.Command {
		guard.Args = append(guard.Args, string(arg))
	}
	guard.Args[0], guard.Env = os.Args[0], append(os.Environ(), fmt.Sprint("BIGC_FENCE=", fence))
	command, err := leash.Start(guard, place.lease())
	if err != nil {
		return 0, nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	renewed := make(chan error, 1)
	go func() { renewed <- place.keep(ctx, command) }()
	for {
		select {
		case s := <-signals:
			if !leash.Typed(s) {
				command.Signal(s.(syscall.Signal))
			}
		case ending := <-command.Ended():
			stop()
			if lost = <-renewed; !ending.Cut {
				return ending.Status, nil, nil
			}
			if errors.Is(lost, context.Canceled) {
				lost = errLapsed
			}
			return 0, lost, nil
		}
	}
}

// ZKGuard is the process that stands between a lock's holder and its command.
type ZKGuard struct {
	Command arguments `arg:"" passthrough:"partial"`
}

// Run implements the command.
func (c *ZKGuard) Run() error {
	var args []string
	for _, arg := range c.Command {
		args = append(args, string(arg))
	}
	status, err := leash.Guard(args)
	return cmp.Or[error](err, ExitStatus(status))
}

// ZKHolder names a lock's holder.
type ZKHolder struct {
	Report
	Path string `arg:"" help:"The znode that the contenders share."`
}

// Help is shown by --help.
func (*ZKHolder) Help() string {
	return "Fails if no one does. --json gives the fencing number too.\n\nExample:\n    bigc zk holder /app/leader"
}

// Run implements the command.
func (c *ZKHolder) Run(ctx context.Context, env *Env) error {
	standing, err := api.ZKHolder.Call(ctx, env.Client, zkTarget(c.Path))
	if err != nil {
		return err
	}
	return c.Print(env, standing, func(w io.Writer) { fmt.Fprintln(w, Text(standing.Holder)) })
}
