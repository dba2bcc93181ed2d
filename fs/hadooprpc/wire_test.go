package hadooprpc

import (
	"bufio"
	"bytes"
	"testing"
)

func TestAFrameTakesMemoryOnlyAsItArrives(t *testing.T) {
	x := newExchange()
	if err := x.read(bufio.NewReader(bytes.NewReader(make([]byte, 10_000))), MaxRequest); err == nil || cap(x.frame) > 30_000 {
		t.Fatalf("10,000 bytes of a frame took %d, and gave %v", cap(x.frame), err)
	}
}
