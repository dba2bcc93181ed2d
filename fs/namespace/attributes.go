package namespace

// attributes are what most files have in common, so each set is kept once.
type attributes struct {
	Owner, Group string
	Mode         Mode
	// Replication and BlockSize are 0 for a directory.
	Replication int
	BlockSize   int64
}

func (a attributes) encode(w writer) writer {
	return w.text(a.Owner).text(a.Group).uint(uint64(a.Mode)).count(a.Replication).int(a.BlockSize)
}

type attributeSet struct {
	attributes
	encoded string
	users   int
}

type attributeSets struct {
	slab[attributeSet]
	byEncoding map[string]slot
}

func (s *attributeSets) acquire(a attributes) slot {
	i, _ := s.acquireEncoded(a.encode(make(writer, 0, 64)))
	return i
}

func (s *attributeSets) acquireEncoded(encoded []byte) (slot, error) {
	i := s.byEncoding[string(encoded)]
	if i == 0 {
		r := newReader(encoded)
		a := attributes{r.text(), r.text(), Mode(r.uint()), int(r.uint()), r.int()}
		if r.bad {
			return 0, r.err()
		}
		i = s.add(attributeSet{attributes: a, encoded: r.copied})
		s.byEncoding[r.copied] = i
	}
	s.at(i).users++
	return i, nil
}

func (s *attributeSets) release(i slot) {
	set := s.at(i)
	if set.users--; set.users == 0 {
		delete(s.byEncoding, set.encoded)
		s.remove(i)
	}
}

// attrs must not be changed through the result, nor read after setAttrs.
func (n inode) attrs() *attributes { return &n.ns.attributes.at(n.attributes).attributes }

func (n inode) setAttrs(a attributes) {
	old := n.attributes
	n.attributes = n.ns.attributes.acquire(a)
	n.ns.attributes.release(old)
	if n.mark(); n.isDir() {
		n.lower(floorOf(&a))
	}
}
