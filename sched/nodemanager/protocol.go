package nodemanager

import (
	"context"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/sched/allocator"
	"bigc/sched/frame"
	"bigc/sched/joblog"
	"bigc/sched/task"
)

const (
	linkService = "nodemanager.link"
	greetWait   = 10 * time.Second
)

// Link is the RM's connection to a node, which has one at a time. The first order
// on it is Keep, followed by a Launch or a Stop for each attempt kept. That is
// all of reconciliation: the node ignores what it has done, and repeats its exits.
type Link = frame.Conn[Report, Order]

// Order is a message from the RM, about something it has committed. One field is set.
type Order struct {
	Hello  *group.Fence   `cbor:"1,keyasint,omitempty"`
	Keep   *Keep          `cbor:"2,keyasint,omitempty"`
	Launch *task.Spec     `cbor:"3,keyasint,omitempty"`
	Stop   task.AttemptID `cbor:"4,keyasint,omitempty"`
	Forget task.AttemptID `cbor:"5,keyasint,omitempty"`
}

// Keep is all the attempts that the RM has on a node. Any other there is stopped.
type Keep struct {
	Attempts []task.AttemptID `cbor:"1,keyasint,omitempty"`
}

// Report is a message to the RM. The first answers Hello, and is empty or a Refusal.
type Report struct {
	Refusal *fault.Error `cbor:"1,keyasint,omitempty"`
	// Capacity is what the RM may use: all but what unwanted attempts still hold.
	Capacity *allocator.Resources `cbor:"2,keyasint,omitempty"`
	Exit     *task.Exit           `cbor:"3,keyasint,omitempty"`
}

// Dial opens a link to a node, which drops the one it had.
func Dial(ctx context.Context, t *peer.Transport, to peer.ID, fence group.Fence) (*Link, error) {
	ctx, cancel := context.WithTimeout(ctx, greetWait)
	defer cancel()
	conn, err := t.DialPrompt(ctx, to, linkService)
	if err != nil {
		return nil, err
	}
	link := frame.NewConn[Report, Order](conn)
	defer context.AfterFunc(ctx, link.Close)()
	link.Send(Order{Hello: &fence})
	answer, err := link.Receive()
	if answer.Refusal != nil {
		err = answer.Refusal
	}
	if err != nil {
		link.Close()
		return nil, err
	}
	return link, nil
}

// Vet asks a node whether it could ever run such a task. If not, the error is
// fault.Denied or fault.TooLarge, and says why.
var Vet = peer.Method[VetRequest, struct{}]("nodemanager.vet")

// VetRequest is a task in outline.
type VetRequest struct {
	Owner trust.Caller        `cbor:"1,keyasint"`
	Size  allocator.Resources `cbor:"2,keyasint"`
}

// ReadLog reads a node's log of a job. The caller checks who wants to know.
var ReadLog = peer.Method[LogRequest, joblog.Page]("nodemanager.log")

// LogRequest asks for the records at an offset.
type LogRequest struct {
	Job    task.JobID    `cbor:"1,keyasint"`
	Offset int64         `cbor:"2,keyasint,omitempty"`
	Wait   time.Duration `cbor:"3,keyasint,omitempty"` // for records, if there are none yet
	Hold   bool          `cbor:"4,keyasint,omitempty"` // slow the job down, rather than drop what follows
}
