package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/fs/datanode"
	"bigc/fs/namenode"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

// Small is a whole file that travels with others, so that they share commits, round
// trips and syncs. Each succeeds or fails on its own.
type Small struct {
	Path string
	// Options are for Store. A small file is never Visible before it is whole.
	Options CreateOptions
	Data    []byte
	// Skipped says that Load left the file to Open, as it is large, being written,
	// or not to be had at the first try.
	Skipped bool
	Err     error
}

// singlesAtOnce bounds the files of a batch that need calls of their own.
const singlesAtOnce = 32

func each[T any](items []T, do func(T)) {
	var all errgroup.Group
	all.SetLimit(singlesAtOnce)
	for _, item := range items {
		all.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = all.Wait()
}

// pending is a small file between its beginning and its completion.
type pending struct {
	*Small
	seal  namespace.Seal
	nodes []peer.ID
	// failed are the nodes that did not take its replica.
	failed []peer.ID
}

// Store writes up to namespace.MaxBatch files with datanode.MaxBatch bytes in all, in
// two commits and one exchange with each DataNode. It promises for each what Close does.
func (f *FS) Store(ctx context.Context, files []Small) error {
	holder, total := NewHolder(), 0
	var batch, singles []*pending
	var creates []namespace.Create
	for i := range files {
		p := &pending{Small: &files[i]}
		p.Options.Visible, total = false, total+len(p.Data)
		if int64(len(p.Data)) > min(datanode.MaxSmall, cmp.Or(p.Options.BlockSize, namespace.DefaultBlockSize)) {
			singles = append(singles, p)
			continue
		}
		op := p.Options.op(p.Path, holder)
		op.Empty = len(p.Data) == 0
		batch, creates = append(batch, p), append(creates, op)
	}
	if len(files) > namespace.MaxBatch || total > datanode.MaxBatch {
		return fault.TooLarge.Errorf("a batch may have %d files and %d bytes", namespace.MaxBatch, datanode.MaxBatch)
	}
	if len(batch) > 0 {
		begun, err := f.BeginAll(ctx, creates)
		if err != nil {
			return err
		}
		for i, p := range batch {
			p.begin(begun[i], holder)
		}
		batch = slices.DeleteFunc(batch, func(p *pending) bool { return p.Err != nil })
		f.client.spread(ctx, batch)
		singles = append(singles, f.completeAll(ctx, holder, batch)...)
	}
	each(singles, func(p *pending) { p.Err = f.storeSingle(ctx, p) })
	return nil
}

func (p *pending) begin(b namenode.Begun, holder string) {
	if b.Err != nil {
		p.Err = b.Err
		return
	}
	p.seal = namespace.Seal{File: b.Info.ID, Holder: holder, Length: int64(len(p.Data))}
	for _, first := range b.Info.Blocks {
		p.seal.Block, p.seal.Stamp, p.nodes = first.ID, first.Stamp, first.Nodes
	}
}

// spread sends each node all of its replicas at once.
func (c *Client) spread(ctx context.Context, batch []*pending) {
	shares := map[peer.ID][]*pending{}
	for _, p := range batch {
		for _, node := range p.nodes {
			shares[node] = append(shares[node], p)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, transfer.Patience(1))
	defer cancel()
	var mu sync.Mutex
	each(slices.Collect(maps.Keys(shares)), func(node peer.ID) {
		var replicas []datanode.Small
		for _, p := range shares[node] {
			replicas = append(replicas, datanode.Small{Replica: namespace.Replica{Block: p.seal.Block, Stamp: p.seal.Stamp}, Length: p.seal.Length, Data: p.Data})
		}
		began := time.Now()
		if datanode.Put(ctx, c.transport, node, replicas) == nil {
			return
		}
		c.silent.failed(node, began)
		mu.Lock()
		defer mu.Unlock()
		for _, p := range shares[node] {
			p.failed = append(p.failed, node)
		}
	})
}

// completeAll closes the files whose replicas are all in place, and abandons the rest.
// It returns those that a pipeline, which can go round a failed node, may yet store.
func (f *FS) completeAll(ctx context.Context, holder string, batch []*pending) (again []*pending) {
	var whole []*pending
	var seals []namespace.Seal
	var abandoned []namespace.FileID
	for _, p := range batch {
		if len(p.failed) > 0 || len(p.nodes) == 0 && len(p.Data) > 0 {
			again, abandoned = append(again, p), append(abandoned, p.seal.File)
		} else {
			whole, seals = append(whole, p), append(seals, p.seal)
		}
	}
	if len(whole) > 0 {
		failures, err := f.CompleteAll(ctx, seals)
		for i, p := range whole {
			if p.Err = err; err == nil {
				p.Err = failures[i]
			}
			if p.Err != nil {
				abandoned = append(abandoned, p.seal.File)
			}
		}
	}
	if len(abandoned) > 0 {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = f.AbandonAll(ctx, abandoned, holder)
	}
	return again
}

func (f *FS) storeSingle(ctx context.Context, p *pending) error {
	w, err := f.Create(ctx, p.Path, p.Options)
	if err != nil {
		return err
	}
	_, _ = w.Write(p.Data) // Close repeats the error
	return w.Close()
}

// Load reads up to namespace.MaxBatch files with one question to the NameNode and one
// exchange with each nearest node. It stops at datanode.MaxBatch bytes, so the result
// may cover only the first of the paths.
func (f *FS) Load(ctx context.Context, paths []string) ([]Small, error) {
	if len(paths) > namespace.MaxBatch {
		return nil, fault.TooLarge.Errorf("a batch may have %d files", namespace.MaxBatch)
	}
	opened, err := f.OpenAll(ctx, paths)
	if err != nil {
		return nil, err
	}
	files := make([]Small, 0, len(opened))
	var shares []*share
	var total int64
	for i, o := range opened {
		small := o.Err == nil && !o.Info.Open && o.Info.Size <= datanode.MaxSmall && len(o.Info.Blocks) <= 1
		if small && total+o.Info.Size > datanode.MaxBatch {
			break
		}
		files = append(files, Small{Path: paths[i], Skipped: !small})
		if o.Err != nil {
			files[i].Skipped, files[i].Err = false, o.Err
		}
		if small && o.Info.Size > 0 {
			total += o.Info.Size
			shares = addToShare(shares, &files[i], o.Info.Blocks[0])
		}
	}
	each(shares, func(s *share) { f.client.fetch(ctx, s) })
	return files, nil
}

// share is the files of a batch that lie on the same nodes.
type share struct {
	nodes    []peer.ID
	files    []*Small
	replicas []datanode.Small
}

func addToShare(shares []*share, file *Small, b namespace.Block) []*share {
	slices.Sort(b.Nodes)
	i := slices.IndexFunc(shares, func(s *share) bool { return slices.Equal(s.nodes, b.Nodes) })
	if i < 0 {
		i, shares = len(shares), append(shares, &share{nodes: b.Nodes})
	}
	s := shares[i]
	s.files, s.replicas = append(s.files, file), append(s.replicas, datanode.Small{Replica: b.Replica(), Length: b.Length})
	return shares
}

func (c *Client) fetch(ctx context.Context, s *share) {
	got, err := hedged[[]datanode.Small]{pace: &c.paces.batch, try: func(ctx context.Context, node peer.ID) ([]datanode.Small, error) {
		ctx, cancel := context.WithTimeout(ctx, transfer.Patience(1))
		defer cancel()
		replicas := slices.Clone(s.replicas)
		datanode.Get(ctx, c.transport, node, replicas)
		if slices.ContainsFunc(replicas, func(r datanode.Small) bool { return r.Err == nil }) {
			return replicas, nil
		}
		return nil, replicas[0].Err
	}}.ask(ctx, c, c.sources(namespace.Block{Nodes: s.nodes}))
	for i, file := range s.files {
		if file.Skipped = err != nil || got[i].Err != nil; !file.Skipped {
			file.Data = got[i].Data
		}
	}
}
