package blockstore

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bigc/consensus/fault"
	"bigc/consensus/group"
	"bigc/fs/namespace"
)

// Owner says whose disks these are.
type Owner struct {
	Cluster string `json:"cluster"`
	Node    string `json:"node"`
}

// label is a disk's identity. A directory without it is never taken for an empty disk
// of this node, since it may be the bare mount point of a full one.
type label struct {
	Owner
	Disk string `json:"disk"`
}

// known is what the node remembers of a disk.
type known struct {
	Path string `json:"path"`
	ID   string `json:"id"`
	// A retired disk is no longer named. It takes no replicas, and serves those it has.
	Retired bool `json:"retired,omitempty"`
}

const (
	defaultDisk = "blocks"
	disksFile   = "disks.json"
	labelFile   = "disk.json"
	// adoptFile is how an operator says that an empty disk replaces a known one.
	adoptFile = "adopt"
	maxDisks  = 256
)

func missing(d *disk) error { return fmt.Errorf("the disk at %s is missing, or not mounted", d.Path) }

// mount settles which disks the node has, and loads them.
func (s *Store) mount() error {
	var before []known
	if err := readJSON(filepath.Join(s.Dir, disksFile), &before); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: delete that file, and name the node's disks with --disk", err)
	}
	all, err := s.plan(before)
	if err != nil {
		return err
	}
	for _, k := range all {
		if err := s.attach(k); err != nil {
			return err
		}
	}
	var after []known
	for _, d := range s.disks {
		k := d.known
		if k.Path == filepath.Join(s.Dir, defaultDisk) {
			k.Path = defaultDisk // so that the node's directory can move
		}
		after = append(after, k)
	}
	if slices.Equal(before, after) {
		return nil
	}
	return writeJSON(filepath.Join(s.Dir, disksFile), after)
}

// attach loads one disk. One that is retired is forgotten once it has gone or is empty.
func (s *Store) attach(k known) error {
	if k.Path == defaultDisk {
		k.Path = filepath.Join(s.Dir, defaultDisk)
	}
	d := &disk{known: k, number: uint8(len(s.disks)), packs: map[uint32]*pack{}}
	if err := s.identify(d); err != nil {
		return err
	}
	twin := slices.IndexFunc(s.disks, func(other *disk) bool { return other.ID == d.ID && other.failure == nil })
	if d.Retired && (d.failure != nil || twin >= 0) {
		return nil
	}
	if d.failure == nil && twin >= 0 {
		return fault.Conflict.Errorf("%s and %s are the same disk, or copies of one: name only one with --disk", s.disks[twin].Path, d.Path)
	}
	if s.disks = append(s.disks, d); d.failure != nil {
		return nil
	}
	held := s.index.Len()
	if err := errors.Join(s.loadPacks(d), s.loadFolders(d)); shortage(err) {
		return err
	} else if err != nil {
		s.fail(d, broken(d, err))
	}
	if d.Retired && d.used == 0 && s.index.Len() <= held {
		s.disks = s.disks[:d.number]
	}
	return nil
}

// plan lists the disks that are named, and then those that were.
func (s *Store) plan(before []known) (all []known, _ error) {
	if len(s.Disks) == 0 && len(before) > 0 {
		all = slices.Clone(before)
	} else if len(s.Disks) == 0 {
		all = []known{{Path: defaultDisk}}
	}
	for _, path := range s.Disks {
		path, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		if path == filepath.Join(s.Dir, defaultDisk) {
			path = defaultDisk
		}
		if slices.Contains(all, known{Path: path}) {
			return nil, fault.Invalid.Errorf("--disk names %s twice", path)
		}
		all = append(all, known{Path: path})
	}
	for _, k := range before {
		if i := slices.IndexFunc(all, func(other known) bool { return other.Path == k.Path }); i >= 0 {
			all[i].ID = k.ID
		} else {
			all = append(all, known{k.Path, k.ID, true})
		}
	}
	if len(all) > maxDisks {
		return nil, fault.TooLarge.Errorf("a node may have at most %d disks", maxDisks)
	}
	return all, nil
}

// identify reads a disk's label, or gives a new disk one. Only a mistake in naming
// the disks is an error; a known one that is not there has failed.
func (s *Store) identify(d *disk) error {
	found, err := readLabel(d.Path)
	_, noAdoption := os.Stat(filepath.Join(d.Path, adoptFile))
	switch {
	case err == nil && found.Owner == s.Owner:
		d.ID = found.Disk
	case d.Retired:
		d.failure = missing(d)
	case err == nil && found.Cluster != s.Owner.Cluster:
		return fault.Conflict.Errorf("the disk at %s belongs to another cluster (%s): leave it out, or empty it", d.Path, found.Cluster)
	case err == nil:
		return fault.Conflict.Errorf("the disk at %s belongs to another node (%s): leave it out, or empty it", d.Path, found.Node)
	case d.ID == "" && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot use the disk at %s: %w", d.Path, err)
	case !errors.Is(err, fs.ErrNotExist):
		s.fail(d, broken(d, err))
	case d.ID != "" && noAdoption != nil:
		s.fail(d, missing(d))
	default:
		return s.format(d)
	}
	return nil
}

func (s *Store) format(d *disk) error {
	if d.Path == filepath.Join(s.Dir, defaultDisk) {
		if err := os.MkdirAll(d.Path, 0o700); err != nil {
			return err
		}
	}
	files, err := os.ReadDir(d.Path)
	if err != nil {
		return fault.Invalid.Errorf("cannot use the disk at %s (%v): mount it and make the directory, owned by the node's user", d.Path, err)
	}
	for _, f := range files {
		if name := f.Name(); name != "lost+found" && name != adoptFile && !strings.HasPrefix(name, "."+labelFile) {
			return fault.Conflict.Errorf("%s is not a bigc disk, and holds %q: give --disk an empty directory", d.Path, name)
		}
	}
	d.ID = rand.Text()
	// The request goes first: left behind, it would format the next disk to appear here.
	err = errors.Join(removeFile(filepath.Join(d.Path, adoptFile)), writeJSON(filepath.Join(d.Path, labelFile), label{s.Owner, d.ID}))
	for i := namespace.BlockID(0); i < folders && err == nil; i++ {
		err = os.Mkdir(d.folder(i), 0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot write to the disk at %s (%w): make the node's user its owner", d.Path, err)
	}
	return errors.Join(syncDir(d.Path), syncDir(filepath.Dir(d.Path)))
}

func readLabel(dir string) (l label, err error) {
	if err = readJSON(filepath.Join(dir, labelFile), &l); err == nil && l.Disk == "" {
		err = fmt.Errorf("%s is damaged", filepath.Join(dir, labelFile))
	}
	return l, err
}

func readJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(data, v) != nil {
		return fmt.Errorf("%s is damaged", path)
	}
	return err
}

func writeJSON(path string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return group.WriteFile(path, append(data, '\n'))
}
