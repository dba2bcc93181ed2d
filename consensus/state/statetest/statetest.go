// Package statetest checks that a machine's records hold all of its state.
package statetest

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"testing"

	"bigc/consensus/state"
)

// Disk stands in for a group's checkpoint.
type Disk map[state.Key][]byte

// Checkpoint drains m into d, a few records at a time as a busy group does.
func (d Disk) Checkpoint(m state.Machine) {
	put := func(key state.Key, value []byte) {
		if value == nil {
			delete(d, key)
		} else {
			d[key] = bytes.Clone(value)
		}
	}
	for clean := false; !clean; {
		clean = m.Drain(7, put)
	}
}

// Restore replaces m's state with d's.
func (d Disk) Restore(t testing.TB, m state.Machine) {
	t.Helper()
	m.Reset()
	for _, key := range slices.SortedFunc(maps.Keys(d), func(a, b state.Key) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.ID, b.ID))
	}) {
		value := bytes.Clone(d[key])
		if err := m.Load(key, value); err != nil {
			t.Fatalf("load %v: %v", key, err)
		}
		clear(value) // the group reuses its buffer
	}
	if err := m.Loaded(); err != nil {
		t.Fatalf("finish loading: %v", err)
	}
}
