package rm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/sched/job"
	"bigc/sched/nodemanager"
)

// nodeWait is how long a node has to answer a call that takes it no time.
const nodeWait = 5 * time.Second

var errWilling = errors.New("a node could run the job")

// vet refuses a job that no node could ever run, with each node's reason.
func (rm *RM) vet(ctx context.Context, spec *job.Spec) error {
	req := nodemanager.VetRequest{Owner: spec.Owner, Size: spec.Size}
	ask := func(ctx context.Context, n peer.Node) error {
		ctx, cancel := context.WithTimeout(ctx, nodeWait)
		defer cancel()
		_, err := nodemanager.Vet.Call(ctx, rm.transport, n.ID, req)
		return err
	}
	// Most jobs suit any node, so ask this one before troubling them all.
	if self, ok := rm.transport.Book().Node(rm.transport.Self().ID); ok && self.Stores() && ask(ctx, self) == nil {
		return nil
	}
	nodes := slices.DeleteFunc(slices.Clone(rm.transport.Book().Nodes()), func(n peer.Node) bool { return n.Gateway })
	answers := make([]error, len(nodes))
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(32)
	for i, n := range nodes {
		asking.Go(func() error {
			if !n.Alive {
				answers[i] = fault.Unavailable.Errorf("it is down")
			} else if n.Draining {
				answers[i] = fault.Unavailable.Errorf("it is draining")
			} else if answers[i] = ask(ctx, n); answers[i] == nil {
				return errWilling
			}
			return nil
		})
	}
	if errors.Is(asking.Wait(), errWilling) {
		return nil
	}
	return refusal(spec, nodes, answers)
}

// refusal names the first node to give each of the first few reasons.
func refusal(spec *job.Spec, nodes []peer.Node, answers []error) error {
	const mostReasons = 4
	kind, seen, reasons := fault.Unavailable, map[string]bool{}, []string{}
	for i, err := range answers {
		if !seen[err.Error()] && len(reasons) < mostReasons {
			seen[err.Error()], reasons = true, append(reasons, fmt.Sprintf("%s: %v", nodes[i].IP, err))
		}
		if errors.Is(err, fault.Denied) || errors.Is(err, fault.TooLarge) {
			kind = fault.Of(err)
		}
	}
	if len(nodes) == 0 {
		reasons = []string{"the cluster has only gateways"}
	}
	return kind.Errorf("no node can run a task of %v for %s: %s", spec.Size, spec.Owner.User, strings.Join(reasons, "; "))
}
