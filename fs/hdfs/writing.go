package hdfs

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"bigc/consensus/fault"
	"bigc/fs/client"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
	"bigc/fs/proto"
)

var writingCalls = methods{
	"create":                 call.create,
	"append":                 call.append,
	"addBlock":               call.addBlock,
	"abandonBlock":           call.abandonBlock,
	"getAdditionalDatanode":  call.getAdditionalDatanode,
	"updateBlockForPipeline": call.updateBlockForPipeline,
	"updatePipeline":         call.updatePipeline,
	"fsync":                  call.fsync,
	"complete":               call.complete,
	"truncate":               call.truncate,
	"renewLease":             call.renewLease,
	"recoverLease":           call.recoverLease,
	"isFileClosed":           call.isFileClosed,
}

// CreateFlagProto.
const (
	flagCreate    = 0x01
	flagOverwrite = 0x02
	flagNewBlock  = 0x20
)

func (c call) create() (proto.Fields, error) {
	op := namespace.Create{Visible: true, Mode: new(namespace.Mode)}
	var flags, replication uint64
	var coding, storage string
	err := c.decode(proto.Into{
		1: c.path(&op.Path), 2: mode(op.Mode), 3: &op.Holder, 4: &flags, 5: &op.Parents,
		6: &replication, 7: &op.BlockSize, 10: &coding, 11: &storage,
	})
	switch {
	case err != nil:
	case coding != "" && coding != "replication":
		err = errNoErasureCoding
	case storage != "" && storage != onlyStoragePolicy:
		err = errNoStoragePolicies
	case flags&flagCreate == 0: // only a file that exists is to be overwritten
		_, err = c.fs.Stat(c.ctx, op.Path)
	}
	if err != nil {
		return nil, err
	}
	op.Overwrite, op.Replication = flags&flagOverwrite != 0, int(replication)
	info, err := c.once().Near(c.origin().ID).Begin(c.ctx, op)
	if err != nil {
		return nil, as(err, fault.IsDirectory, alreadyExists)
	}
	return c.appendOpened(c.reply, 1, &info), nil
}

func (c call) append() (proto.Fields, error) {
	var op namespace.Append
	var flags uint64
	if err := c.decode(proto.Into{1: c.path(&op.Path), 2: &op.Holder, 3: &flags}); err != nil {
		return nil, err
	}
	op.NewBlock = flags&flagNewBlock != 0
	info, err := c.once().Reopen(c.ctx, op)
	if err != nil {
		return nil, as(err, fault.IsDirectory, alreadyExists)
	}
	if last := info.Last; last != nil && !last.Sealed() {
		c.reply = c.appendPipeline(c.reply, *last)
	}
	return c.appendOpened(c.reply, 2, &info), nil
}

// appendOpened describes a file to its writer. Java's, told of three replicas or more,
// gives up if it cannot replace a node of its pipeline. So while there is no node to
// spare it is told of two. The file keeps its replication, and is healed to it.
func (c call) appendOpened(f proto.Fields, field protowire.Number, info *client.Info) proto.Fields {
	up := 0
	for _, n := range c.Book.Nodes() {
		if n.Alive && n.Stores() {
			up++
		}
	}
	if up <= info.Replication {
		info.Replication = min(info.Replication, 2)
	}
	return f.Message(field, func(f proto.Fields) proto.Fields { return appendStatus(f, "", info) })
}

// file names the file that a writer means. Old clients send a path and no id.
type file struct {
	path string
	id   uint64
}

func (c call) decodeFor(file *file, dst proto.Into) (namespace.FileID, error) {
	if err := c.decode(dst); err != nil || file.id != 0 {
		return namespace.FileID(file.id), err
	}
	info, err := c.fs.Stat(c.ctx, file.path)
	return info.ID, err
}

// progress decodes a writer's account of its last block, if it gives one.
func progress(p *namenode.Progress) func([]byte) error {
	return func(data []byte) error {
		var b namespace.Block
		err := extendedBlock(&b)(data)
		p.Last.Block, p.Last.Stamp, p.Last.Length = b.ID, b.Stamp, b.Length
		return err
	}
}

func (c call) addBlock() (_ proto.Fields, err error) {
	var p namenode.Progress
	var f file
	// Java goes on excluding a node for ten minutes. In a rolling restart that is soon all of them.
	p.Last.File, err = c.decodeFor(&f, proto.Into{1: &f.path, 2: &p.Last.Holder, 3: progress(&p), 4: each(&p.Avoid, nodeInfo), 5: &f.id})
	if err != nil {
		return nil, err
	}
	b, err := c.fs.Near(c.origin().ID).AddBlock(c.ctx, p)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return c.appendPipeline(c.reply, b), nil
}

func (c call) abandonBlock() (_ proto.Fields, err error) {
	var op namespace.AbandonBlock
	var b namespace.Block
	var f file
	if op.File, err = c.decodeFor(&f, proto.Into{1: extendedBlock(&b), 2: &f.path, 3: &op.Holder, 4: &f.id}); err != nil {
		return nil, err
	}
	op.Block = b.ID
	return c.reply, c.fs.AbandonBlock(c.ctx, op)
}

func (c call) getAdditionalDatanode() (proto.Fields, error) {
	var req namenode.Widen
	var b namespace.Block
	var count uint64
	err := c.decode(proto.Into{2: extendedBlock(&b), 3: each(&req.Have, nodeInfo), 4: each(&req.Failed, nodeInfo), 5: &count, 6: &req.Holder})
	if err != nil {
		return nil, err
	}
	req.Block, req.Count = b.ID, int(min(count, maxRepeats))
	if b, err = c.fs.AddNodes(c.ctx, req); err != nil {
		return nil, err
	}
	return c.appendPipeline(c.reply, b), nil
}

func (c call) updateBlockForPipeline() (proto.Fields, error) {
	var b namespace.Block
	var holder string
	if err := c.decode(proto.Into{1: extendedBlock(&b), 2: &holder}); err != nil {
		return nil, err
	}
	b, err := c.fs.ReserveStamp(c.ctx, holder, b.ID)
	if err != nil {
		return nil, err
	}
	return c.appendPipeline(c.reply, b), nil
}

func (c call) updatePipeline() (proto.Fields, error) {
	var op namespace.Restamp
	var b namespace.Block
	if err := c.decode(proto.Into{1: &op.Holder, 3: extendedBlock(&b), 4: each(&op.Pipeline, nodeID)}); err != nil {
		return nil, err
	}
	op.Block, op.Stamp = b.ID, b.Stamp
	_, err := c.once().Restamp(c.ctx, op)
	return c.reply, err
}

func (c call) fsync() (_ proto.Fields, err error) {
	var op namespace.Fsync
	var f file
	var length uint64 // in zigzag form, and -1 if it is not to be raised
	if op.File, err = c.decodeFor(&f, proto.Into{1: &f.path, 2: &op.Holder, 3: &length, 4: &f.id}); err != nil {
		return nil, err
	}
	op.Length = max(0, protowire.DecodeZigZag(length))
	return c.reply, c.fs.Fsync(c.ctx, op)
}

// complete never answers false, which would make a client sleep: the NameNode waits instead.
func (c call) complete() (_ proto.Fields, err error) {
	var p namenode.Progress
	var f file
	if p.Last.File, err = c.decodeFor(&f, proto.Into{1: &f.path, 2: &p.Last.Holder, 3: progress(&p), 4: &f.id}); err != nil {
		return nil, err
	}
	return c.verdict(true, c.fs.Complete(c.ctx, p))
}

func (c call) truncate() (proto.Fields, error) {
	var path string
	var length int64
	if err := c.decode(proto.Into{1: c.path(&path), 2: &length}); err != nil {
		return nil, err
	}
	return c.verdict(c.fs.Truncate(c.ctx, path, length))
}

func (c call) renewLease() (proto.Fields, error) {
	var holder string
	if err := c.decode(proto.Into{1: &holder}); err != nil {
		return nil, err
	}
	return c.reply, c.fs.RenewLease(c.ctx, holder)
}

func (c call) recoverLease() (proto.Fields, error) {
	path, err := c.onlyPath()
	if err != nil {
		return nil, err
	}
	return c.verdict(c.fs.RecoverLease(c.ctx, path))
}

func (c call) isFileClosed() (proto.Fields, error) {
	path, err := c.onlyPath()
	if err != nil {
		return nil, err
	}
	return c.verdict(c.fs.IsClosed(c.ctx, path))
}
