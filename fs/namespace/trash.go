package namespace

import (
	"fmt"
	"strings"
	"time"

	"bigc/consensus/fault"
	"bigc/consensus/state"
	"bigc/consensus/trust"
)

// The trash is laid out as Hadoop's clients do it themselves. What is deleted goes into
// Current, which is renamed to a checkpoint now and then, which is deleted in time.
const (
	// TrashInterval is how long the trash keeps a checkpoint.
	TrashInterval = 24 * time.Hour

	trashName        = ".Trash"
	trashCurrent     = "Current"
	checkpointLayout = "060102150405"
	trashMode        = 0o700
)

// TrashOf returns the directory that holds a user's trash.
func TrashOf(user string) string { return Home(user) + "/" + trashName }

// inTrash reports whether the place is a trash or lies in one. The NameNode empties a
// trash with a superuser's rights, so only who may delete a tree may put it there.
func (p place) inTrash() bool {
	for dir := p.dir; dir.exists(); dir = dir.parent() {
		if string(dir.ns.nameAt(dir.slot)) == trashName {
			return true
		}
	}
	return p.name == trashName
}

// Trash moves a path into the caller's trash, and answers with where it is now. What
// is in that trash already is deleted, and the answer is empty.
type Trash Delete

func (ns *Namespace) trash(at state.Moment, who trust.Caller, op Trash) (string, error) {
	n, err := ns.deletable(who, Delete(op))
	if err != nil {
		return "", err
	}
	from, bin := n.path(), TrashOf(who.User)
	if isBelow(from, bin) {
		return "", ns.delete(at, who, Delete(op))
	}
	if isBelow(bin, from) {
		return "", fault.Invalid.Errorf("%s holds the trash, so it cannot move there: delete it without the trash", from)
	}
	to, err := ns.trashPlace(at, who, from)
	if err == nil {
		err = n.moveTo(at, who, to, trashMode)
	}
	if err != nil {
		return "", fmt.Errorf("%s cannot move to the trash, but can be deleted without it: %w", from, err)
	}
	return n.path(), nil
}

// trashPlace finds a place in the trash for path. A name that is taken there, by the
// same path or by a file on the way to it, gets the time as a suffix.
func (ns *Namespace) trashPlace(at state.Moment, who trust.Caller, path string) (place, error) {
	current, names := TrashOf(who.User)+"/"+trashCurrent, strings.Split(path[1:], "/")
	dir, _ := ns.find(who, current) // resolve says what is wrong with it
	for i := 0; i < len(names) && dir.exists() && dir.isDir(); i++ {
		stem := strings.ToValidUTF8(names[i][:min(len(names[i]), maxName-20)], "")
		next := dir.child(names[i])
		for suffix := at.Time.UnixMilli(); next.exists() && (i == len(names)-1 || !next.isDir()); suffix++ {
			names[i] = fmt.Sprint(stem, suffix)
			next = dir.child(names[i])
		}
		dir = next
	}
	return ns.resolve(who, current+"/"+strings.Join(names, "/"))
}

// Expunge deletes a user's checkpoints that are older than TrashInterval, and makes a
// new one of what has been deleted since the last.
type Expunge struct {
	User string `cbor:"1,keyasint,omitempty"`
}

func (ns *Namespace) expunge(at state.Moment, who trust.Caller, op Expunge) error {
	bin, err := ns.findFor(who, TrashOf(op.User), read|write|execute)
	if err != nil || !bin.isDir() {
		return err
	}
	var expired []inode
	for child := range bin.children() {
		stamp, _, _ := strings.Cut(child.name(), "-") // Hadoop numbers those of the same second
		if made, err := time.Parse(checkpointLayout, stamp); err == nil && child.isDir() && at.Time.Sub(made) > TrashInterval {
			if err := child.permitDelete(who); err != nil {
				return err
			}
			expired = append(expired, child)
		}
	}
	for _, checkpoint := range expired {
		checkpoint.unlink(at)
		checkpoint.doom()
	}
	name := at.Time.UTC().Format(checkpointLayout)
	if current := bin.child(trashCurrent); current.exists() && current.permitUnlink(who) == nil && !bin.child(name).exists() {
		current.unlink(at)
		bin.link(at, name, current)
	}
	return nil
}
