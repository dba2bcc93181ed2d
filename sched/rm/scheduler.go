package rm

import (
	"context"
	"sync"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/sched/allocator"
	"bigc/sched/job"
	"bigc/sched/nodemanager"
	"bigc/sched/task"
)

const (
	maxLaunches = 1024 // in one command
	// How long a job stays off a node that refused one of its tasks, or lost one.
	// The second also spaces out retries, so that a brief fault cannot use them all.
	refusedWait = 30 * time.Second
	lostWait    = 2 * time.Second
)

// scheduler is one reign's view, all of it derived from the machine and the links.
// One goroutine owns it. Each turn gathers what has happened into one command.
type scheduler struct {
	*RM
	reign   *group.Reign
	alloc   *allocator.Allocator
	tracked map[task.JobID]*tracked
	newest  task.JobID
	links   map[peer.ID]*link

	events  chan func()
	workers sync.WaitGroup

	// Gathered for the next command.
	exits []nodeExit
	seals []job.Seal
}

// tracked is a job that has not ended.
type tracked struct {
	withdrawn, sealing bool
}

type nodeExit struct {
	node peer.ID
	task.Exit
}

// schedule runs until ctx ends or a commit fails.
func schedule(ctx context.Context, rm *RM, reign *group.Reign) error {
	s := &scheduler{
		RM: rm, reign: reign, alloc: allocator.New(),
		tracked: map[task.JobID]*tracked{}, links: map[peer.ID]*link{}, events: make(chan func(), 1024),
	}
	defer s.workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	s.group.View(func() {
		s.admit()
		for _, a := range s.jobs.Attempts() {
			s.alloc.Hold(allocator.DemandID(a.Job), a.Node)
		}
	})
	members := s.survey(ctx)
	for {
		applied := s.group.Applied()
		again, err := s.turn(ctx)
		if err != nil {
			return err
		}
		var due <-chan time.Time
		if !again.IsZero() {
			due = time.After(time.Until(again))
		}
		select {
		case event := <-s.events:
			event()
		case <-members:
		case <-applied:
		case <-due:
		case <-ctx.Done():
			return ctx.Err()
		}
		for range len(s.events) {
			(<-s.events)()
		}
		select {
		case <-members:
			members = s.survey(ctx)
		default:
		}
	}
}

// post has the scheduler's goroutine run event.
func (s *scheduler) post(ctx context.Context, event func()) {
	select {
	case s.events <- event:
	case <-ctx.Done():
	}
}

// turn commits what there is to commit, and then acts on it.
func (s *scheduler) turn(ctx context.Context) (again time.Time, err error) {
	var step job.Step
	s.group.View(func() {
		s.admit()
		s.windDown(ctx)
		step.Exits = s.release()
	})
	offers, again := s.alloc.Allocate(time.Now(), maxLaunches)
	for _, o := range offers {
		step.Launches = append(step.Launches, job.Attempt{Job: task.JobID(o.Demand), Index: o.Task, Node: o.Node})
	}
	if step.Seals = s.seals; len(step.Exits)+len(step.Launches)+len(step.Seals) > 0 {
		result, err := s.reign.Commit(ctx, state.Encode(job.Command{Step: &step}))
		if err != nil {
			return again, err
		}
		s.group.View(func() { s.act(result.(job.Stepped)) })
	}
	for _, e := range s.exits {
		s.send(e.node, nodemanager.Order{Forget: e.Attempt})
	}
	s.exits, s.seals = nil, nil
	return again, nil
}

// admit tells the allocator what new jobs want.
func (s *scheduler) admit() {
	for _, j := range s.jobs.ActiveAfter(s.newest) {
		s.newest, s.tracked[j.ID] = j.ID, new(tracked)
		s.alloc.Declare(allocator.DemandID(j.ID), j.Spec.Owner.User, j.Spec.Size)
		for _, span := range j.Pending {
			s.want(j, span)
		}
	}
}

func (s *scheduler) want(j *job.Job, span job.Span) {
	id := allocator.DemandID(j.ID)
	if len(j.Spec.Splits) == 0 {
		s.alloc.Want(id, span.First, span.End)
		return
	}
	for index := span.First; index < span.End; index++ {
		var near []allocator.Site
		for _, holder := range j.Spec.Splits[index].Holders {
			if n, ok := s.transport.Book().Node(holder); ok && !n.Lost {
				near = append(near, allocator.Site{Node: n.ID, Rack: n.Rack})
			}
		}
		if len(near) > 0 {
			s.alloc.WantNear(id, index, near)
		} else {
			s.alloc.Want(id, index, index+1)
		}
	}
}

// windDown stops the tasks of jobs that have a verdict, and seals those that have none left.
func (s *scheduler) windDown(ctx context.Context) {
	for _, j := range s.jobs.Decided() {
		t := s.tracked[j.ID]
		if !t.withdrawn {
			t.withdrawn = true
			s.alloc.Withdraw(allocator.DemandID(j.ID))
			s.stopAttempts(j)
		}
		if j.Drained() && !t.sealing {
			t.sealing = true
			id, spec, verdict := j.ID, j.Spec, j.Verdict
			s.workers.Go(func() {
				if seal := s.seal(ctx, id, spec, verdict); ctx.Err() == nil {
					s.post(ctx, func() { s.seals = append(s.seals, seal) })
				}
			})
		}
	}
}

func (s *scheduler) stopAttempts(j *job.Job) {
	for node := range j.Logs {
		for _, a := range s.jobs.AttemptsOn(node) {
			if a.Job == j.ID {
				s.send(node, nodemanager.Order{Stop: a.ID})
			}
		}
	}
}

// release frees the room of the exits that are news, and returns those. It is safe
// ahead of the commit, since what takes their room is in the same command.
func (s *scheduler) release() (news []task.Exit) {
	seen := map[task.AttemptID]bool{}
	for _, e := range s.exits {
		a, ok := s.jobs.Attempt(e.Attempt)
		if !ok || a.Node != e.node || seen[a.ID] {
			continue
		}
		seen[a.ID], news = true, append(news, e.Exit)
		id := allocator.DemandID(a.Job)
		s.alloc.Release(id, a.Node)
		switch e.Outcome {
		case task.Refused:
			s.alloc.Filter(id, a.Node, time.Now().Add(refusedWait))
		case task.Lost:
			s.alloc.Filter(id, a.Node, time.Now().Add(lostWait))
		case task.Exited, task.Failed:
		}
	}
	return news
}

func (s *scheduler) act(done job.Stepped) {
	for _, a := range done.Launched {
		s.dispatch(a)
	}
	for _, a := range done.Declined {
		s.alloc.Release(allocator.DemandID(a.Job), a.Node)
	}
	for _, a := range done.Requeued {
		if j, err := s.jobs.Job(a.Job); err == nil && j.Verdict == "" {
			s.want(j, job.Span{First: a.Index, End: a.Index + 1})
		}
	}
	for _, id := range done.Ended {
		s.alloc.Retire(allocator.DemandID(id))
		delete(s.tracked, id)
	}
}

// dispatch tells an attempt's node what the RM now wants of it.
func (s *scheduler) dispatch(a job.Attempt) {
	if j, _ := s.jobs.Job(a.Job); j.Verdict == "" {
		s.send(a.Node, nodemanager.Order{Launch: new(j.Task(a))})
	} else {
		s.send(a.Node, nodemanager.Order{Stop: a.ID})
	}
}
