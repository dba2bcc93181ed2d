package group

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"

	"bigc/consensus/fault"
	"bigc/consensus/state"
)

// Era is the time from one restore to the next. A new cluster's is the zero value.
type Era struct {
	Incarnation uint16 `json:"incarnation" cbor:"1,keyasint,omitempty"`
	// Began (Unix nanoseconds) tells apart two restores that knew nothing of each other.
	Began int64 `json:"began" cbor:"2,keyasint,omitempty"`
}

// Suffix is for names that must differ between eras.
func (e Era) Suffix() string {
	if e == (Era{}) {
		return ""
	}
	return fmt.Sprintf("-%d-%x", e.Incarnation, e.Began)
}

// Fence orders the leaders of one group. A leader puts its own on every order.
type Fence struct {
	Incarnation uint16 `cbor:"1,keyasint,omitempty"`
	Term        uint64 `cbor:"2,keyasint,omitempty"`
}

// Before reports whether f's leader was deposed by o's, or by one before it.
func (f Fence) Before(o Fence) bool {
	return f.Incarnation < o.Incarnation || (f.Incarnation == o.Incarnation && f.Term < o.Term)
}

// Guard remembers the latest leader that a node has obeyed, across restarts.
type Guard struct {
	path   string
	mu     sync.Mutex
	latest Fence
}

// OpenGuard reads the guard kept at path, if there is one.
func OpenGuard(path string) (*Guard, error) {
	g := &Guard{path: path}
	data, err := os.ReadFile(path)
	if err == nil {
		err = state.Decode(data, &g.latest)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return g, nil
}

// Admit refuses an order from a leader older than one already obeyed.
func (g *Guard) Admit(f Fence) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if f.Before(g.latest) {
		return fault.Fenced.Errorf("the order is from term %d.%d, and this node has seen %d.%d",
			f.Incarnation, f.Term, g.latest.Incarnation, g.latest.Term)
	}
	if f != g.latest {
		if err := WriteFile(g.path, state.Encode(f)); err != nil {
			return err
		}
		g.latest = f
	}
	return nil
}

// WriteFile replaces a small private file, atomically and durably.
func WriteFile(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return syncDir(dir)
}
