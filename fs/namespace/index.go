package namespace

import (
	"iter"
	"slices"
	"sort"
)

// index is a sorted list of slots, cut into runs so that a change moves few of them.
// The keys stay in the slabs, so an entry costs little more than its four bytes.
type index struct {
	runs  [][]slot // none is empty
	count int
}

const fullRun = 512

// position is that of an entry in an index, or just past the last.
type position struct{ run, offset int }

// seek returns the first entry that is not below a key, and where it is. The entry
// is 0 if there is none.
func (x *index) seek(below func(slot) bool) (slot, position) {
	if x.count == 0 || below(x.last()) { // the usual case for a new id
		return 0, position{run: len(x.runs)}
	}
	r := sort.Search(len(x.runs)-1, func(r int) bool { return !below(x.runs[r][len(x.runs[r])-1]) })
	run := x.runs[r]
	i := sort.Search(len(run)-1, func(i int) bool { return !below(run[i]) })
	return run[i], position{r, i}
}

func (x *index) last() slot {
	run := x.runs[len(x.runs)-1]
	return run[len(run)-1]
}

// push adds an entry that sorts last.
func (x *index) push(s slot) {
	last := len(x.runs) - 1
	if x.count++; last < 0 || len(x.runs[last]) == fullRun {
		x.runs = append(x.runs, []slot{s})
	} else {
		x.runs[last] = append(x.runs[last], s)
	}
}

func (x *index) insert(p position, s slot) {
	if p.run == len(x.runs) {
		x.push(s)
		return
	}
	x.count++
	run := slices.Insert(x.runs[p.run], p.offset, s)
	if x.runs[p.run] = run; len(run) > fullRun {
		x.runs = slices.Replace(x.runs, p.run, p.run+1, slices.Clone(run[:fullRun/2]), slices.Clone(run[fullRun/2:]))
	}
}

func (x *index) remove(p position) {
	x.count--
	run := slices.Delete(x.runs[p.run], p.offset, p.offset+1)
	switch {
	case len(run) == 0:
		x.runs = slices.Delete(x.runs, p.run, p.run+1)
	case len(run) < cap(run)/4:
		x.runs[p.run] = slices.Clone(run)
	default:
		x.runs[p.run] = run
	}
}

// from yields the entries from p on.
func (x *index) from(p position) iter.Seq[slot] {
	return func(yield func(slot) bool) {
		for _, run := range x.runs[p.run:] {
			for _, s := range run[p.offset:] {
				if !yield(s) {
					return
				}
			}
			p.offset = 0
		}
	}
}

// rank counts the entries before p.
func (x *index) rank(p position) int {
	for _, run := range x.runs[:p.run] {
		p.offset += len(run)
	}
	return p.offset
}

// sort orders entries that were pushed as they came, and reports whether all differ.
func (x *index) sort(compare func(a, b slot) int) (distinct bool) {
	all := slices.Concat(x.runs...)
	slices.SortFunc(all, compare)
	rest := all
	for _, run := range x.runs {
		rest = rest[copy(run, rest):]
	}
	return len(slices.CompactFunc(all, func(a, b slot) bool { return compare(a, b) == 0 })) == x.count
}
