package namenode

import (
	"context"
	"runtime"
	"slices"

	"bigc/fs/namespace"
)

// pageSize is how many blocks are read at a time. Commands wait for that long.
const pageSize = 1000

func (n *NameNode) block(id namespace.BlockID) (b namespace.Block, ok bool) {
	n.Group.View(func() { b, ok = n.Namespace.Block(id) })
	return b, ok
}

// lookUp returns those of the blocks that exist.
func (n *NameNode) lookUp(ids []namespace.BlockID) (blocks []namespace.Block) {
	for page := range slices.Chunk(ids, pageSize) {
		n.Group.View(func() {
			for _, id := range page {
				if b, ok := n.Namespace.Block(id); ok {
					blocks = append(blocks, b)
				}
			}
		})
	}
	return blocks
}

// eachPage visits all blocks in order of id, unless ctx ends first.
func (n *NameNode) eachPage(ctx context.Context, visit func([]namespace.Block)) {
	for after := namespace.BlockID(0); ctx.Err() == nil; runtime.Gosched() {
		var page []namespace.Block
		if n.Group.View(func() { page = n.Namespace.Blocks(after, pageSize) }); len(page) == 0 {
			return
		}
		after = page[len(page)-1].ID
		visit(page)
	}
}

func (n *NameNode) eachBlock(ctx context.Context, visit func(namespace.Block)) {
	n.eachPage(ctx, func(page []namespace.Block) {
		for _, b := range page {
			visit(b)
		}
	})
}
