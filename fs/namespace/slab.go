package namespace

import "math"

// Ten million files must fit in little memory and cost the collector nothing. So
// they lie in large arrays without pointers, and refer to each other by position.
// A position differs between replicas, and must never reach a record or an answer.

// slot is a position in a slab. Zero is none.
type slot uint32

const (
	slabChunk = 1024
	lastSlot  = slot(math.MaxUint32)
)

// slab holds values that never move.
type slab[T any] struct {
	chunks []*[slabChunk]T
	used   slot
	free   []slot
}

func (s *slab[T]) at(i slot) *T { return &s.chunks[i/slabChunk][i%slabChunk] }

func (s *slab[T]) add(v T) (i slot) {
	if last := len(s.free) - 1; last >= 0 {
		i, s.free = s.free[last], s.free[:last]
	} else {
		if s.used++; s.used == lastSlot {
			panic("namespace: more than four billion files or blocks") // rather than mix them up
		}
		if i = s.used; int(i/slabChunk) == len(s.chunks) {
			s.chunks = append(s.chunks, new([slabChunk]T))
		}
	}
	*s.at(i) = v
	return i
}

func (s *slab[T]) remove(i slot) {
	var zero T
	*s.at(i), s.free = zero, append(s.free, i)
}

// nameSlot is a position in a nameSlab. Long names would outgrow 32 bits at 64 million files.
type nameSlot uint64

const (
	nameUnit  = 4
	nameChunk = 16 << 10 // units
)

// nameSlab holds names, each after a byte with its length. The position 0 is the empty name.
type nameSlab struct {
	chunks []*[nameChunk * nameUnit]byte
	used   nameSlot
	free   [maxName/nameUnit + 2][]nameSlot // by size
}

func (s *nameSlab) from(i nameSlot) []byte { return s.chunks[i/nameChunk][i%nameChunk*nameUnit:] }

// at returns a view, which is good until the name is removed.
func (s *nameSlab) at(i nameSlot) []byte {
	if i == 0 {
		return nil
	}
	room := s.from(i)
	return room[1 : 1+int(room[0])]
}

func addName[Name string | []byte](s *nameSlab, name Name) (i nameSlot) {
	if len(name) == 0 {
		return 0
	}
	units := nameSlot(len(name)/nameUnit + 1)
	if free := s.free[units]; len(free) > 0 {
		i, s.free[units] = free[len(free)-1], free[:len(free)-1]
	} else {
		if end := nameSlot(len(s.chunks)) * nameChunk; s.used+units > end {
			s.chunks, s.used = append(s.chunks, new([nameChunk * nameUnit]byte)), max(end, 1)
		}
		i, s.used = s.used, s.used+units
	}
	room := s.from(i)
	room[0] = byte(copy(room[1:], name))
	return i
}

func (s *nameSlab) remove(i nameSlot) {
	if i != 0 {
		units := len(s.at(i))/nameUnit + 1
		s.free[units] = append(s.free[units], i)
	}
}
