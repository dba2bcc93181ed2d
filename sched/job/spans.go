package job

import (
	"slices"
	"sort"
)

// Span is the task indexes from First up to End.
type Span struct {
	First int `cbor:"1,keyasint,omitempty"`
	End   int `cbor:"2,keyasint"`
}

// Spans is a set of indexes, as sorted spans that do not overlap. An array is
// launched in order, so what is left of it is one span however long it is.
type Spans []Span

// seek returns the place of the first span that ends after index.
func (s Spans) seek(index int) int {
	return sort.Search(len(s), func(i int) bool { return s[i].End > index })
}

// add puts in an index that is absent.
func (s *Spans) add(index int) { *s = slices.Insert(*s, s.seek(index), Span{index, index + 1}) }

// take removes an index, and reports whether it was there.
func (s *Spans) take(index int) bool {
	at := s.seek(index)
	if at == len(*s) || (*s)[at].First > index {
		return false
	}
	whole := (*s)[at]
	rest := slices.DeleteFunc([]Span{{whole.First, index}, {index + 1, whole.End}}, func(p Span) bool { return p.First == p.End })
	*s = slices.Replace(*s, at, at+1, rest...)
	return true
}

// Len returns how many indexes there are.
func (s Spans) Len() (n int) {
	for _, p := range s {
		n += p.End - p.First
	}
	return n
}
