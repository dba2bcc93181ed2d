package namenode

import (
	"slices"
	"testing"

	"bigc/consensus/peer"
	"bigc/fs/namespace"
	"bigc/fs/placement"
)

func TestTheMostEndangeredGoFirst(t *testing.T) {
	q := newQueue()
	q.add(job{block: 1, urgency: placement.Untidy})
	q.add(job{block: 2, urgency: placement.Short})
	q.add(job{block: 3, urgency: placement.Short, suspects: []peer.ID{7}})
	q.add(job{block: 3, urgency: placement.Endangered})
	q.add(job{block: 3, urgency: placement.Untidy})
	var order []namespace.BlockID
	var suspects []peer.ID
	for j, ok := q.take(); ok; j, ok = q.take() {
		order, suspects = append(order, j.block), append(suspects, j.suspects...)
	}
	if !slices.Equal(order, []namespace.BlockID{3, 2, 1}) || !slices.Equal(suspects, []peer.ID{7}) {
		t.Fatalf("took blocks %v with suspects %v", order, suspects)
	}
}
