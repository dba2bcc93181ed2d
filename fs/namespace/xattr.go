package namespace

import (
	"slices"
	"strings"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
)

// XAttr is an extended attribute. Its name begins with "user.", or for superusers "trusted.".
type XAttr struct {
	Name  string `cbor:"1,keyasint,omitempty"`
	Value []byte `cbor:"2,keyasint,omitempty"`
}

// The limits are HDFS's.
const (
	maxXAttrs    = 32
	maxXAttrSize = 16 << 10
)

func permitXAttr(who trust.Caller, name string) error {
	space, rest, _ := strings.Cut(name, ".")
	switch {
	case rest != "" && (space == "user" || space == "trusted" && who.Super):
		return nil
	case rest != "" && slices.Contains([]string{"trusted", "system", "security", "raw"}, space):
		return fault.Denied.Errorf("permission denied: %s may not use the attribute %.80q", who.User, name)
	}
	return fault.Invalid.Errorf("%.80q is not the name of an attribute: begin it with user.", name)
}

// findXAttr returns an inode whose attributes who may change, and the index of one or -1.
func (ns *Namespace) findXAttr(who trust.Caller, path, name string) (n inode, i int, err error) {
	if err = permitXAttr(who, name); err != nil {
		return n, 0, err
	}
	if n, err = ns.find(who, path); err != nil {
		return n, 0, err
	}
	if n.isDir() && n.attrs().Mode&Sticky != 0 {
		return n, n.xattr(name), n.needOwner(who)
	}
	return n, n.xattr(name), n.permit(who, write)
}

func (n inode) xattr(name string) int {
	return slices.IndexFunc(n.ns.xattrs[n.slot], func(x XAttr) bool { return x.Name == name })
}

func noXAttr(path, name string) error {
	return fault.NoAttribute.Errorf("%s has no attribute %.80q", path, name)
}

// SetXAttr sets an extended attribute.
type SetXAttr struct {
	Path  string `cbor:"1,keyasint,omitempty"`
	XAttr XAttr  `cbor:"2,keyasint"`
	// Create allows a new attribute, and Replace one that exists.
	Create  bool `cbor:"3,keyasint,omitempty"`
	Replace bool `cbor:"4,keyasint,omitempty"`
}

func (ns *Namespace) setXAttr(who trust.Caller, op SetXAttr) error {
	_, name, _ := strings.Cut(op.XAttr.Name, ".")
	if size := len(name) + len(op.XAttr.Value); size > maxXAttrSize {
		return fault.TooLarge.Errorf("an attribute's name and value may have %d bytes together, not %d", maxXAttrSize, size)
	}
	n, i, err := ns.findXAttr(who, op.Path, op.XAttr.Name)
	switch {
	case err != nil:
		return err
	case i >= 0 && !op.Replace:
		return fault.Exists.Errorf("%s already has the attribute %.80q", op.Path, op.XAttr.Name)
	case i >= 0:
		ns.xattrs[n.slot][i] = op.XAttr
	case !op.Create:
		return noXAttr(op.Path, op.XAttr.Name)
	case len(ns.xattrs[n.slot]) >= maxXAttrs:
		return fault.TooLarge.Errorf("%s has %d attributes, which is the limit: remove one", op.Path, maxXAttrs)
	default:
		ns.xattrs[n.slot] = append(ns.xattrs[n.slot], op.XAttr)
	}
	n.mark()
	return nil
}

// RemoveXAttr removes an extended attribute.
type RemoveXAttr struct {
	Path string `cbor:"1,keyasint,omitempty"`
	Name string `cbor:"2,keyasint,omitempty"`
}

func (ns *Namespace) removeXAttr(who trust.Caller, op RemoveXAttr) error {
	n, i, err := ns.findXAttr(who, op.Path, op.Name)
	switch {
	case err != nil:
		return err
	case i < 0:
		return noXAttr(op.Path, op.Name)
	}
	if ns.xattrs[n.slot] = slices.Delete(ns.xattrs[n.slot], i, i+1); len(ns.xattrs[n.slot]) == 0 {
		delete(ns.xattrs, n.slot)
	}
	n.mark()
	return nil
}

// GetXAttrs asks for the named attributes, or for all that the caller may see.
type GetXAttrs struct {
	Path  string
	Names []string
}

// XAttrs returns extended attributes, whose values must not be changed.
func (ns *Namespace) XAttrs(who trust.Caller, req GetXAttrs) (found []XAttr, _ error) {
	if len(req.Names) > maxXAttrs {
		return nil, fault.TooLarge.Errorf("%d attributes were asked for, and there can be only %d", len(req.Names), maxXAttrs)
	}
	n, err := ns.findFor(who, req.Path, read)
	if err != nil {
		return nil, err
	}
	all := ns.xattrs[n.slot]
	if len(req.Names) == 0 {
		return slices.DeleteFunc(slices.Clone(all), func(x XAttr) bool { return permitXAttr(who, x.Name) != nil }), nil
	}
	for _, name := range req.Names {
		if err := permitXAttr(who, name); err != nil {
			return nil, err
		}
		i := n.xattr(name)
		if i < 0 {
			return nil, noXAttr(req.Path, name)
		}
		found = append(found, all[i])
	}
	return found, nil
}
