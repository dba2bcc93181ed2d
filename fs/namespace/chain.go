package namespace

import "bigc/consensus/peer"

// chain lists the blocks of a file that has more than one.
type chain struct {
	blocks []slot
	// before is the length of all but the last, which alone can change.
	before int64
}

func (n inode) chain() *chain { return n.ns.chains[n.slot] }

func (n inode) blockCount() int {
	switch {
	case n.body == 0 || n.isDir():
		return 0
	case n.body == lastSlot:
		return len(n.chain().blocks)
	}
	return 1
}

func (n inode) block(i int) block {
	if n.body == lastSlot {
		return n.ns.blockAt(n.chain().blocks[i])
	}
	return n.ns.blockAt(n.body)
}

func (n inode) lastBlock() block {
	if count := n.blockCount(); count > 0 {
		return n.block(count - 1)
	}
	return block{}
}

func (n inode) size() (size int64) {
	if n.body == lastSlot {
		size = n.chain().before
	}
	if last := n.lastBlock(); last.exists() {
		size += int64(last.length)
	}
	return size
}

func (n inode) push(b block) {
	b.file = n.slot
	if n.body == 0 {
		n.body = b.slot
		return
	}
	size := n.size()
	if n.body != lastSlot {
		n.ns.chains[n.slot], n.body = &chain{blocks: []slot{n.body}}, lastSlot
	}
	c := n.chain()
	c.blocks, c.before = append(c.blocks, b.slot), size
}

func (n inode) pop() block {
	b := n.lastBlock()
	if n.body != lastSlot {
		n.body = 0
		return b
	}
	c := n.chain()
	c.blocks = c.blocks[:len(c.blocks)-1]
	if c.before -= int64(n.lastBlock().length); len(c.blocks) == 1 {
		n.body = c.blocks[0]
		delete(n.ns.chains, n.slot)
	}
	return b
}

// newBlock adds a block to the end of the file.
func (n inode) newBlock(cell blockCell, nodes []peer.ID) block {
	b := n.ns.blockAt(n.ns.blocks.add(cell))
	b.setNodes(nodes)
	n.ns.blocksByID.push(b.slot)
	n.push(b)
	return b
}

// dropBlock forgets the file's last block, and condemns its replicas.
func (n inode) dropBlock() {
	ns, b := n.ns, n.lastBlock()
	nodes, stamp := append(b.nodes(), ns.corrupt[b.id]...), b.stamp
	if l := n.lease(); b.open() { // its replicas may have any stamp that was reserved
		nodes, stamp = append(nodes, l.Left...), max(stamp, ns.reserved)
		l.openBlock = openBlock{}
	}
	for _, node := range nodes {
		ns.condemn(node, Replica{b.id, stamp})
	}
	n.pop()
	b.setNodes(nil)
	delete(ns.corrupt, b.id)
	_, p := ns.seekBlock(b.id)
	ns.blocksByID.remove(p)
	ns.blocks.remove(b.slot)
}

// blocksIn describes the blocks that hold any of the bytes from start to before end.
// One that is being written may hold any from its offset on.
func (n inode) blocksIn(start, end int64) (blocks []Block) {
	var offset int64
	var room []peer.ID
	for i, count := 0, n.blockCount(); i < count && offset < end; i++ {
		b := n.block(i)
		if offset+int64(b.length) > start || i == count-1 && b.open() {
			if cap(room) < DefaultReplication {
				room = make([]peer.ID, 0, DefaultReplication*min(count-i, 64))
			}
			blocks = append(blocks, b.describe(&room))
			blocks[len(blocks)-1].Offset = offset
		}
		offset += int64(b.length)
	}
	return blocks
}

// describeLast returns nil for a file without blocks.
func (n inode) describeLast() *Block {
	b := n.lastBlock()
	if !b.exists() {
		return nil
	}
	d := b.describe(new([]peer.ID))
	d.Offset = n.size() - int64(b.length)
	return &d
}
