package namenode

import (
	"slices"
	"testing"

	"bigc/fs/namespace"
	"bigc/fs/placement"
)

func drain(t *testing.T, q *queue) (batches [][]job) {
	for len(q.jobs) > 0 {
		batch, _ := q.take(t.Context())
		batches = append(batches, batch)
		q.done()
	}
	return batches
}

func TestTheMostEndangeredGoFirst(t *testing.T) {
	var q queue
	q.offer(
		job{block: 1, urgency: placement.Untidy},
		job{block: 2, urgency: placement.Short},
		job{block: 3, urgency: placement.Doubtful, suspects: []suspect{{node: 7}}},
		job{block: 3, urgency: placement.Endangered},
		job{block: 3, urgency: placement.Untidy},
		job{block: 4, urgency: placement.Unbalanced},
	)
	q.cancelMoves()
	var order []namespace.BlockID
	var suspects []suspect
	for _, j := range slices.Concat(drain(t, &q)...) {
		order, suspects = append(order, j.block), append(suspects, j.suspects...)
	}
	if !slices.Equal(order, []namespace.BlockID{3, 2, 1}) || !slices.Equal(suspects, []suspect{{node: 7}}) {
		t.Fatalf("took blocks %v with suspects %v", order, suspects)
	}
}

func TestLinesAndBatchesAreBounded(t *testing.T) {
	var q queue
	for id := range namespace.BlockID(lineLength + 1) {
		if room := q.offer(job{block: id, urgency: placement.Short, bytes: 100}); room != (id < lineLength) {
			t.Fatalf("room for job %d: %v", id, room)
		}
	}
	large := func(id namespace.BlockID) job { return job{block: id, urgency: placement.Endangered, bytes: 128 << 20} }
	if !q.offer(large(1<<20), large(1<<21)) {
		t.Fatal("a full line kept out more urgent jobs")
	}
	batches := drain(t, &q)
	if len(batches) != 2+lineLength/batchJobs || len(batches[0]) != 1 || len(batches[2]) != batchJobs {
		t.Fatalf("%d batches, the first of %d jobs and the third of %d", len(batches), len(batches[0]), len(batches[2]))
	}
}
