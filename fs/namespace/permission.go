package namespace

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
)

// Mode holds the permission bits, as in chmod(1).
type Mode uint16

// Sticky on a directory keeps users from removing each other's entries.
const Sticky Mode = 0o1000

const (
	read    Mode = 4
	write   Mode = 2
	execute Mode = 1

	fileMode Mode = 0o644
	dirMode  Mode = 0o755
	allModes      = Sticky | 0o777
)

var verbs = [...]string{"", "enter", "write to", "change", "read", "list", "read and write", "empty"}

func (n inode) allows(who trust.Caller, want Mode) bool {
	if who.Super {
		return true
	}
	a := n.attrs()
	granted := a.Mode
	if who.User == a.Owner {
		granted >>= 6
	} else if slices.Contains(who.Groups, a.Group) {
		granted >>= 3
	}
	return granted&want == want
}

func (n inode) permit(who trust.Caller, want Mode) error {
	if n.allows(who, want) {
		return nil
	}
	a := n.attrs()
	return fault.Denied.Errorf("%s: permission denied: %s may not %s it (owner %s, group %s, mode %03o)",
		n.path(), who.User, verbs[want], a.Owner, a.Group, a.Mode)
}

func (n inode) ownedBy(who trust.Caller) bool { return who.Super || who.User == n.attrs().Owner }

func (n inode) needOwner(who trust.Caller) error {
	if n.ownedBy(who) {
		return nil
	}
	return fault.Denied.Errorf("%s: permission denied: it belongs to %s, not to %s", n.path(), n.attrs().Owner, who.User)
}

// guardsEntries reports whether who may remove only their own entries from n.
func (n inode) guardsEntries(who trust.Caller) bool {
	return n.attrs().Mode&Sticky != 0 && !n.ownedBy(who)
}

// permitUnlink decides whether who may take n out of its directory.
func (n inode) permitUnlink(who trust.Caller) error {
	dir := n.parent()
	if !dir.exists() {
		return fault.Invalid.Errorf("/ cannot be removed, moved or replaced")
	}
	if err := dir.permit(who, write); err != nil || !dir.guardsEntries(who) {
		return err
	}
	return n.needOwner(who)
}

// permitDelete decides whether who may remove n and all below it.
func (n inode) permitDelete(who trust.Caller) error {
	if err := n.permitUnlink(who); err != nil {
		return err
	}
	for dir := range n.doubtful(who, read|write|execute) {
		if !dir.hasChildren() {
			continue
		}
		if err := dir.permit(who, read|write|execute); err != nil {
			return err
		}
		if dir.guardsEntries(who) {
			for child := range dir.children() {
				if err := child.needOwner(who); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// isHome reports whether the entry name in n would be who's home.
func (n inode) isHome(who trust.Caller, name string) bool {
	return name == who.User && n.above == n.ns.root.slot && n.name() == Homes[1:]
}

// Access asks whether the caller has some of the rights read (4), write (2) and execute (1).
type Access struct {
	Path string
	Want Mode
}

// Access fails with fault.Denied unless who has all the rights asked for.
func (ns *Namespace) Access(who trust.Caller, req Access) (none struct{}, err error) {
	_, err = ns.findFor(who, req.Path, req.Want&(read|write|execute))
	return none, err
}

// modeOr returns a mode that was asked for, or else the usual one.
func modeOr(asked *Mode, usual Mode) (Mode, error) {
	switch {
	case asked == nil:
		return usual, nil
	case *asked&^allModes != 0:
		return 0, fault.Invalid.Errorf("mode %o is not between 0 and %o", *asked, allModes)
	}
	return *asked, nil
}

// Chmod sets permission bits.
type Chmod struct {
	Path string `cbor:"1,keyasint,omitempty"`
	Mode Mode   `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) chmod(who trust.Caller, op Chmod) error {
	if _, err := modeOr(&op.Mode, 0); err != nil {
		return err
	}
	n, err := ns.find(who, op.Path)
	if err != nil {
		return err
	}
	if err := n.needOwner(who); err != nil {
		return err
	}
	a := *n.attrs()
	a.Mode = op.Mode
	n.setAttrs(a)
	return nil
}

// Chown sets the owner, the group or both. Only a superuser may give a file
// away; its owner may choose among their own groups.
type Chown struct {
	Path  string `cbor:"1,keyasint,omitempty"`
	Owner string `cbor:"2,keyasint,omitempty"`
	Group string `cbor:"3,keyasint,omitempty"`
}

func (ns *Namespace) chown(who trust.Caller, op Chown) error {
	for _, name := range []string{op.Owner, op.Group} {
		if len(name) > maxName || !utf8.ValidString(name) || strings.ContainsAny(name, ":/") || strings.ContainsFunc(name, unicode.IsControl) {
			return fault.Invalid.Errorf("%.40q is not the name of a user or group", name)
		}
	}
	n, err := ns.find(who, op.Path)
	if err != nil {
		return err
	}
	if err := n.needOwner(who); err != nil {
		return err
	}
	a := *n.attrs()
	owner, group := cmp.Or(op.Owner, a.Owner), cmp.Or(op.Group, a.Group)
	if owner != a.Owner || group != a.Group && !slices.Contains(who.Groups, group) {
		if err := who.NeedSuper("give " + op.Path + " to " + owner + ":" + group); err != nil {
			return err
		}
	}
	a.Owner, a.Group = owner, group
	n.setAttrs(a)
	return nil
}

// SetTimes sets the times that are not nil, in Unix milliseconds.
type SetTimes struct {
	Path     string `cbor:"1,keyasint,omitempty"`
	Modified *int64 `cbor:"2,keyasint,omitempty"`
	Accessed *int64 `cbor:"3,keyasint,omitempty"`
}

// checkTime refuses a time that RFC 3339 cannot write in every zone. One file with
// such a time would fail the listing of its whole directory.
func checkTime(millis *int64) error {
	const year2, year9999 = -62104060800_000, 253370764800_000
	if millis != nil && (*millis < year2 || *millis >= year9999) {
		return fault.Invalid.Errorf("time %d: give one before the year 9999 and after the year 1, in milliseconds since 1970", *millis)
	}
	return nil
}

func (ns *Namespace) setTimes(who trust.Caller, op SetTimes) error {
	n, err := ns.findFor(who, op.Path, write)
	if err := cmp.Or(err, checkTime(op.Modified), checkTime(op.Accessed)); err != nil {
		return err
	}
	n.modified, n.accessed = *cmp.Or(op.Modified, &n.modified), *cmp.Or(op.Accessed, &n.accessed)
	n.mark()
	return nil
}
