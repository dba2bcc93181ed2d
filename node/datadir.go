package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// format is the version of all that a data directory holds.
const format = 1

const (
	labelFile  = "node.json"
	keysFile   = "keys"
	rosterFile = "members"
	groupsDir  = "groups"
)

// dataDir is a node's directory, locked against other processes.
type dataDir struct {
	path string
	lock *os.File
	label
	keys keys
}

// label says whose directory this is. It is the first file to be written.
type label struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster,omitempty"`
	Node    string `json:"node"`
	// Unfinished is "found", "join" or "restore" until the directory holds a member.
	Unfinished string `json:"unfinished,omitempty"`
	Boot       uint64 `json:"boot"`
	Place      Place  `json:"place"`
	// Era is that of the groups which the directory is known to hold.
	Era group.Era `json:"era,omitzero"`
}

type keys struct {
	Key   trust.Key   `cbor:"1,keyasint"`
	Grant trust.Grant `cbor:"2,keyasint"`
}

// openDataDir changes nothing in a directory that exists.
func openDataDir(path string) (_ *dataDir, err error) {
	d := &dataDir{}
	if d.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(d.path, 0o711); err != nil {
		return nil, fmt.Errorf("cannot make the data directory (%w): choose another with --dir", err)
	}
	if d.lock, err = os.Open(d.path); err != nil {
		return nil, fmt.Errorf("cannot open the data directory (%w): run bigc as its owner, or choose another with --dir", err)
	}
	if err = syscall.Flock(int(d.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		err = fault.Conflict.Errorf("another bigc is using %s: stop it, or give this node its own --dir", d.path)
	} else {
		err = d.read()
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// HoldsMember reports whether a node can resume from a directory without a token.
func HoldsMember(path string) bool {
	d := &dataDir{path: path}
	return d.read() == nil && d.member()
}

func (d *dataDir) read() error {
	data, err := os.ReadFile(d.file(labelFile))
	if errors.Is(err, fs.ErrNotExist) {
		return d.checkEmpty()
	} else if err != nil {
		return fmt.Errorf("cannot read the data directory (%w): run bigc as its owner", err)
	}
	// Root would leave files behind that the node's own user cannot read.
	if info, err := os.Stat(d.file(labelFile)); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fault.Denied.Errorf("%s belongs to another user: run bigc as that user, or take it over with chown -R", d.path)
	}
	var version struct{ Format int }
	if json.Unmarshal(data, &version) == nil && version.Format > format {
		return fault.Unsupported.Errorf("%s was written by a newer bigc (format %d; this one knows %d): upgrade bigc", d.path, version.Format, format)
	}
	if json.Unmarshal(data, &d.label) != nil || d.Format == 0 {
		return d.foreign(labelFile)
	}
	if err := d.load(keysFile, &d.keys); d.member() || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *dataDir) checkEmpty() error {
	entries, err := os.ReadDir(d.path)
	for _, e := range entries {
		// A crash while the label is being written leaves its temporary file.
		if e.Name() != "lost+found" && !strings.HasPrefix(e.Name(), "."+labelFile) {
			return d.foreign(e.Name())
		}
	}
	return err
}

func (d *dataDir) foreign(name string) error {
	return fault.Conflict.Errorf("%s is not a bigc data directory, and holds %q: give --dir an empty or new directory", d.path, name)
}

func (d *dataDir) member() bool { return d.Format != 0 && d.Unfinished == "" }

func (d *dataDir) file(name string) string { return filepath.Join(d.path, name) }

// groups returns where an era's groups are. Those of earlier eras are never deleted.
func (d *dataDir) groups(era group.Era) string { return d.file(groupsDir + era.Suffix()) }

func (d *dataDir) load(name string, v any) error {
	data, err := os.ReadFile(d.file(name))
	if err == nil {
		err = state.Decode(data, v)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w): move the data directory aside, and join as a new node", d.file(name), err)
	}
	return nil
}

func (d *dataDir) saveLabel() error {
	data, err := json.MarshalIndent(d.label, "", "  ")
	if err != nil {
		return err
	}
	// Tasks reach their sandboxes through the directory. All else in it is private.
	if err := errors.Join(os.Chmod(d.path, 0o711), group.WriteFile(d.file(labelFile), append(data, '\n'))); err != nil {
		return fmt.Errorf("cannot write to the data directory (%w): run bigc as its owner, or choose another with --dir", err)
	}
	return nil
}

func (d *dataDir) saveGrant(grant trust.Grant) error {
	d.keys.Grant = grant
	return group.WriteFile(d.file(keysFile), state.Encode(d.keys))
}

func (d *dataDir) saveRoster(r coordinator.Roster) error {
	return group.WriteFile(d.file(rosterFile), state.Encode(r))
}

// finish marks the directory as a member's. No peer has heard from the node before it.
func (d *dataDir) finish(era group.Era) error {
	if d.member() && d.Era == era {
		return nil
	}
	d.Unfinished, d.Era = "", era
	return d.saveLabel()
}

func (d *dataDir) close() { d.lock.Close() }
