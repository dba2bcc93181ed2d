package namespace

import (
	"bigc/consensus/fault"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// Command is one entry of the log: a caller and exactly one operation.
type Command struct {
	Caller trust.Caller `cbor:"1,keyasint,omitempty"`
	// Once, if set, keeps the command from succeeding twice.
	Once *Once `cbor:"2,keyasint,omitempty"`

	Mkdir          *Mkdir          `cbor:"3,keyasint,omitempty"`
	Rename         *Rename         `cbor:"4,keyasint,omitempty"`
	Move           *Move           `cbor:"5,keyasint,omitempty"`
	Delete         *Delete         `cbor:"6,keyasint,omitempty"`
	Trash          *Trash          `cbor:"7,keyasint,omitempty"`
	Expunge        *Expunge        `cbor:"8,keyasint,omitempty"`
	Chmod          *Chmod          `cbor:"9,keyasint,omitempty"`
	Chown          *Chown          `cbor:"10,keyasint,omitempty"`
	SetTimes       *SetTimes       `cbor:"11,keyasint,omitempty"`
	SetReplication *SetReplication `cbor:"12,keyasint,omitempty"`
	SetQuota       *SetQuota       `cbor:"13,keyasint,omitempty"`
	SetXAttr       *SetXAttr       `cbor:"14,keyasint,omitempty"`
	RemoveXAttr    *RemoveXAttr    `cbor:"15,keyasint,omitempty"`
	Concat         *Concat         `cbor:"16,keyasint,omitempty"`
	Truncate       *Truncate       `cbor:"17,keyasint,omitempty"`

	Create       *Create       `cbor:"18,keyasint,omitempty"`
	Append       *Append       `cbor:"19,keyasint,omitempty"`
	AddBlock     *AddBlock     `cbor:"20,keyasint,omitempty"`
	AbandonBlock *AbandonBlock `cbor:"21,keyasint,omitempty"`
	Restamp      *Restamp      `cbor:"22,keyasint,omitempty"`
	Fsync        *Fsync        `cbor:"23,keyasint,omitempty"`
	Seal         *Seal         `cbor:"24,keyasint,omitempty"`
	Complete     *Complete     `cbor:"25,keyasint,omitempty"`
	Abandon      *Abandon      `cbor:"26,keyasint,omitempty"`
	Batch        *Batch        `cbor:"27,keyasint,omitempty"`

	// Only the NameNode itself proposes these.
	Reserve   *Reserve   `cbor:"28,keyasint,omitempty"`
	Recovered *Recovered `cbor:"29,keyasint,omitempty"`
	Reap      *Reap      `cbor:"30,keyasint,omitempty"`
	Mend      *Mend      `cbor:"31,keyasint,omitempty"`
	Discard   *Discard   `cbor:"32,keyasint,omitempty"`
	Deleted   *Deleted   `cbor:"33,keyasint,omitempty"`
}

// Apply implements state.Machine. Create and Append answer with an Info, AddBlock and
// Restamp with a Block, and those whose types name no answer with an empty struct.
func (ns *Namespace) Apply(at state.Moment, cmd []byte) (any, error) {
	c := &Command{}
	if err := state.Decode(cmd, c); err != nil {
		return nil, err
	}
	if ns.last == 0 {
		ns.found(at)
	}
	if c.Once == nil {
		return ns.run(at, c)
	}
	if done, err := ns.callers.done(*c.Once); err != nil {
		return nil, err
	} else if done {
		return ns.repeat(at, c)
	}
	result, err := ns.run(at, c)
	if moved, isMove := result.(bool); err == nil && (moved || !isMove) {
		ns.remember(at, *c.Once)
	}
	return result, err
}

func (ns *Namespace) run(at state.Moment, c *Command) (any, error) {
	var none struct{}
	switch who := c.Caller; {
	case c.Mkdir != nil:
		return none, ns.mkdir(at, who, *c.Mkdir)
	case c.Rename != nil:
		return none, ns.rename(at, who, *c.Rename)
	case c.Move != nil:
		return ns.move(at, who, *c.Move)
	case c.Delete != nil:
		return none, ns.delete(at, who, *c.Delete)
	case c.Trash != nil:
		return ns.trash(at, who, *c.Trash)
	case c.Expunge != nil:
		return none, ns.expunge(at, who, *c.Expunge)
	case c.Chmod != nil:
		return none, ns.chmod(who, *c.Chmod)
	case c.Chown != nil:
		return none, ns.chown(who, *c.Chown)
	case c.SetTimes != nil:
		return none, ns.setTimes(who, *c.SetTimes)
	case c.SetReplication != nil:
		return none, ns.setReplication(who, *c.SetReplication)
	case c.SetQuota != nil:
		return none, ns.setQuota(who, *c.SetQuota)
	case c.SetXAttr != nil:
		return none, ns.setXAttr(who, *c.SetXAttr)
	case c.RemoveXAttr != nil:
		return none, ns.removeXAttr(who, *c.RemoveXAttr)
	case c.Concat != nil:
		return none, ns.concat(at, who, *c.Concat)
	case c.Truncate != nil:
		return ns.truncate(at, who, *c.Truncate)
	case c.Create != nil:
		return ns.create(at, who, *c.Create)
	case c.Append != nil:
		return ns.append(who, *c.Append)
	case c.AddBlock != nil:
		return ns.addBlock(at, who, *c.AddBlock)
	case c.AbandonBlock != nil:
		return none, ns.abandonBlock(who, *c.AbandonBlock)
	case c.Restamp != nil:
		return ns.restamp(who, *c.Restamp)
	case c.Fsync != nil:
		return none, ns.fsync(who, *c.Fsync)
	case c.Seal != nil:
		return none, ns.seal(who, *c.Seal)
	case c.Complete != nil:
		return none, ns.complete(at, who, *c.Complete)
	case c.Abandon != nil:
		return ns.abandon(at, who, *c.Abandon)
	case c.Batch != nil:
		return ns.batch(at, who, *c.Batch)
	case c.Recovered != nil:
		return none, ns.recovered(at, *c.Recovered)
	case c.Reserve != nil:
		return ns.reserve(at), nil
	case c.Reap != nil:
		ns.reap()
	case c.Mend != nil:
		ns.mend(*c.Mend)
	case c.Discard != nil:
		ns.discard(at, *c.Discard)
	case c.Deleted != nil:
		ns.deleted(*c.Deleted)
	default:
		return nil, fault.Unsupported.Errorf("unknown file system command: upgrade bigc on every node")
	}
	return none, nil
}
