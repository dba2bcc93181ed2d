package group

import (
	"bufio"
	"bytes"
	"net"
	"sync"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
)

// On a slow link, a run of large appends would otherwise pass for a silent leader.
func TestAMessageDoesNotWaitForTheRestOfTheNext(t *testing.T) {
	g := openByHand(t, 1, head{Voters: []uint64{1, 2, 3}})
	var stream bytes.Buffer
	w := bufio.NewWriter(&stream)
	for index := range uint64(2) {
		writeMessage(w, &pb.Message{
			Type: pb.MsgApp.Enum(), From: new(uint64(2)), To: new(uint64(1)), Term: new(uint64(2)),
			Index: new(index + 1), LogTerm: new(index + 1), Entries: entries(2, 1000, index+2),
		})
	}
	must(t, w.Flush())

	near, far := net.Pipe()
	var receiver sync.WaitGroup
	defer receiver.Wait()
	defer g.end()
	receiver.Go(func() { g.receive(t.Context(), 2, near) })
	for _, size := range []int{1500, 1} { // the second write returns once it reads again
		_, err := far.Write(stream.Next(size))
		must(t, err)
	}
	if leader := g.Status().Leader; leader != 2 {
		t.Errorf("its leader is %v", leader)
	}
}
