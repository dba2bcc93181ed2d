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

var verbs = map[Mode]string{read: "read", write: "write to", execute: "enter", read | execute: "list", read | write | execute: "empty"}

func (n *inode) permit(who trust.Caller, want Mode) error {
	a := n.attributes.Value()
	granted := a.Mode
	if who.User == a.Owner {
		granted >>= 6
	} else if slices.Contains(who.Groups, a.Group) {
		granted >>= 3
	}
	if who.Super || granted&want == want {
		return nil
	}
	return fault.Denied.Errorf("%s: permission denied: %s may not %s it (owner %s, group %s, mode %03o)",
		n.path(), who.User, verbs[want], a.Owner, a.Group, a.Mode)
}

func (n *inode) ownedBy(who trust.Caller) bool {
	return who.Super || who.User == n.attributes.Value().Owner
}

func (n *inode) needOwner(who trust.Caller) error {
	if n.ownedBy(who) {
		return nil
	}
	return fault.Denied.Errorf("%s: permission denied: it belongs to %s, not to %s", n.path(), n.attributes.Value().Owner, who.User)
}

// permitUnlink decides whether who may take n out of its directory.
func (n *inode) permitUnlink(who trust.Caller) error {
	if n.parent == nil {
		return fault.Invalid.Errorf("/ cannot be removed, moved or replaced")
	}
	if err := n.parent.permit(who, write); err != nil {
		return err
	}
	if n.parent.attributes.Value().Mode&Sticky != 0 && !n.parent.ownedBy(who) {
		return n.needOwner(who)
	}
	return nil
}

// permitMkdir decides whether who may make the directory name in n.
func (n *inode) permitMkdir(who trust.Caller, name string) error {
	if n.id == homesID && name == who.User {
		return nil
	}
	return n.permit(who, write)
}

// Chmod sets permission bits.
type Chmod struct {
	Path string `cbor:"1,keyasint,omitempty"`
	Mode Mode   `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) chmod(who trust.Caller, op Chmod) error {
	if op.Mode&^allModes != 0 {
		return fault.Invalid.Errorf("mode %o is not between 0 and %o", op.Mode, allModes)
	}
	n, err := ns.find(who, op.Path)
	if err != nil {
		return err
	}
	if err := n.needOwner(who); err != nil {
		return err
	}
	a := n.attributes.Value()
	a.Mode = op.Mode
	ns.setAttributes(n, a)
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
	a := n.attributes.Value()
	owner, group := cmp.Or(op.Owner, a.Owner), cmp.Or(op.Group, a.Group)
	if owner != a.Owner || group != a.Group && !slices.Contains(who.Groups, group) {
		if err := who.NeedSuper("give " + op.Path + " to " + owner + ":" + group); err != nil {
			return err
		}
	}
	a.Owner, a.Group = owner, group
	ns.setAttributes(n, a)
	return nil
}
