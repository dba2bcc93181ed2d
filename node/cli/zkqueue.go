package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"bigc/consensus/fault"
	"bigc/node/api"
	"bigc/node/leash"
)

// queuePlace is this process's place in the queue of a lock.
type queuePlace struct {
	env      *Env
	wish     api.ZKJoinRequest
	ticket   *api.ZKTicket
	renewed  leash.Instant // when the last call that succeeded began
	admitted bool          // the cluster has answered once, so failures are worth waiting out
}

var errLapsed = fault.SessionExpired.Errorf("it could not be renewed in time")

func (p *queuePlace) timeout() time.Duration {
	return time.Duration(p.wish.TimeoutMillis) * time.Millisecond
}

// lease ends before the cluster can give the lock to another, with room for clocks that run unevenly.
func (p *queuePlace) lease() leash.Lease {
	return leash.Lease{Stop: p.renewed.Add(p.timeout() * 3 / 4), Kill: p.renewed.Add(p.timeout() * 9 / 10)}
}

// acquire waits for the lock, and returns its fencing number. A place that lapses is taken anew.
func (p *queuePlace) acquire(ctx context.Context, wait *time.Duration) (int64, error) {
	began, told := time.Now(), ""
	tell := func(news string) {
		if news != told {
			fmt.Fprintln(p.env.Stderr, "bigc:", Text(news))
		}
		told = news
	}
	for first := true; ; {
		pause := p.timeout() / 15
		if wait != nil {
			pause = min(pause, *wait-time.Since(began))
		}
		if first {
			pause = 0
		}
		standing, err := p.advance(ctx, pause)
		switch {
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case err == nil && standing.Held:
			return standing.Fence, nil
		case errors.Is(err, fault.SessionExpired):
			p.leave()
		case err != nil && (!p.admitted || !mayPass(err)):
			return 0, err
		case wait != nil && time.Since(began) >= *wait:
			tell(fmt.Sprintf("gave up on %s: %v", p.wish.Path, cmp.Or(err, fmt.Errorf("%s holds it", standing.Holder))))
			return 0, lockUnavailable
		case err != nil:
			tell("no node can be reached: still trying")
		default:
			first = false
			tell(fmt.Sprintf("waiting for %s, which %s holds", p.wish.Path, standing.Holder))
		}
	}
}

func (p *queuePlace) advance(ctx context.Context, pause time.Duration) (api.ZKStanding, error) {
	if p.ticket == nil {
		began := leash.Now()
		ticket, err := tryNode(ctx, p.env, 20*time.Second, api.ZKJoin, p.wish)
		if err != nil {
			return api.ZKStanding{}, err
		}
		p.ticket, p.renewed, p.admitted = &ticket, began, true
	}
	return p.renew(ctx, false, pause)
}

func (p *queuePlace) renew(ctx context.Context, held bool, pause time.Duration) (api.ZKStanding, error) {
	began := leash.Now()
	req := api.ZKRenewRequest{ZKTicket: *p.ticket, Held: held, WaitMillis: int32(pause.Milliseconds())}
	standing, err := tryNode(ctx, p.env, p.timeout()/4, api.ZKRenew, req)
	// A late answer proves nothing: the leader may already have decided on the expiry.
	if p.lease().Stop.Left() <= 0 {
		return standing, errLapsed
	}
	if err == nil {
		p.renewed = began
	}
	return standing, err
}

// keep renews a held lock until ctx ends. If the lock is lost it cuts the command's lease short.
func (p *queuePlace) keep(ctx context.Context, command *leash.Leash) error {
	for ctx.Err() == nil {
		_, err := p.renew(ctx, true, p.timeout()/15)
		switch {
		case err == nil:
			command.Extend(p.lease())
		case errors.Is(err, errLapsed): // the guard knows
			return err
		case errors.Is(err, fault.SessionExpired): // another may hold it already
			command.Extend(leash.Lease{})
			return err
		case !mayPass(err): // such as a revoked token: the lease runs its course
			return err
		}
	}
	return ctx.Err()
}

// leave gives up the place. If no node answers, it expires.
func (p *queuePlace) leave() {
	for tries := 0; p.ticket != nil && tries < 2; tries++ {
		if _, err := tryNode(context.Background(), p.env, 2*time.Second, api.ZKLeave, *p.ticket); err == nil {
			break
		}
	}
	p.ticket = nil
}
