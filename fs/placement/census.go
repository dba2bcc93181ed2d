package placement

import (
	"bigc/consensus/peer"
	"bigc/fs/namespace"
)

// Census sums up all blocks, in memory that grows only with the nodes.
type Census struct {
	// Blocks counts the sealed ones, and the next three those in each state of Health.
	Blocks, Missing, Short, Misplaced int
	// Corrupt counts those with a damaged replica that has not been replaced.
	Corrupt int
	// Needs counts them by their urgency.
	Needs [Endangered + 1]int
	Loads map[peer.ID]*Load
}

// Load is the replicas that the namespace lists on one node.
type Load struct {
	Blocks int
	Bytes  int64
	// Open counts those of Blocks that are being written.
	Open int
}

// Load returns one node's.
func (s Census) Load(node peer.ID) Load {
	if load := s.Loads[node]; load != nil {
		return *load
	}
	return Load{}
}

// Count adds a block to a census.
func (c *Cluster) Count(s *Census, b namespace.Block) {
	s.load(b, b.Nodes)
	s.load(b, b.Corrupt)
	if !b.Sealed() {
		return
	}
	h := c.Assess(b)
	s.Blocks++
	s.Needs[c.urgency(b, h)]++
	if h.Missing() {
		s.Missing++
	}
	if h.Short() {
		s.Short++
	}
	if len(b.Corrupt) > 0 {
		s.Corrupt++
	}
	if h.Misplaced {
		s.Misplaced++
	}
}

func (s *Census) load(b namespace.Block, nodes []peer.ID) {
	if s.Loads == nil {
		s.Loads = map[peer.ID]*Load{}
	}
	for _, id := range nodes {
		load := s.Loads[id]
		if load == nil {
			load = &Load{}
			s.Loads[id] = load
		}
		load.Blocks++
		load.Bytes += b.Length
		if !b.Sealed() {
			load.Open++
		}
	}
}
