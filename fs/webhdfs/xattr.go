package webhdfs

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"bigc/consensus/fault"
	"bigc/fs/namespace"
)

// decodeValue reads text in quotes, hex after 0x, base64 after 0s, or else plain text.
func decodeValue(text string) ([]byte, error) {
	switch {
	case len(text) < 2:
	case text[0] == '"' && text[len(text)-1] == '"':
		return []byte(text[1 : len(text)-1]), nil
	case strings.EqualFold(text[:2], "0x"):
		return hex.DecodeString(text[2:])
	case strings.EqualFold(text[:2], "0s"):
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(text[2:], "="))
	}
	return []byte(text), nil
}

func encodeValue(value []byte, as map[string]bool) any {
	switch {
	case len(value) == 0:
		return nil
	case as["HEX"]:
		return "0x" + hex.EncodeToString(value)
	case as["BASE64"]:
		return "0s" + base64.StdEncoding.EncodeToString(value)
	}
	return `"` + string(value) + `"`
}

func setXAttr(c *call) (any, error) {
	name, flags := c.required("xattr.name"), c.options("flag", "CREATE", "REPLACE")
	value, err := decodeValue(c.text("xattr.value"))
	if err != nil {
		c.refuse("xattr.value", "text, hex after 0x, or base64 after 0s")
	}
	if c.bad != nil {
		return nil, c.bad
	}
	err = c.fs.SetXAttr(c.ctx, namespace.SetXAttr{
		Path: c.path, XAttr: namespace.XAttr{Name: name, Value: value}, Create: flags["CREATE"] || len(flags) == 0, Replace: flags["REPLACE"] || len(flags) == 0,
	})
	return nil, as(err, fault.Exists, ioException)
}

func removeXAttr(c *call) (any, error) {
	name := c.required("xattr.name")
	if c.bad != nil {
		return nil, c.bad
	}
	return nil, c.fs.RemoveXAttr(c.ctx, c.path, name)
}

func getXAttrs(c *call) (any, error) {
	encoding := c.options("encoding", "TEXT", "HEX", "BASE64")
	if c.bad != nil {
		return nil, c.bad
	}
	found, err := c.fs.XAttrs(c.ctx, c.path, slices.DeleteFunc(c.values["xattr.name"], func(name string) bool { return name == "" })...)
	attributes := []object{}
	for _, x := range found {
		attributes = append(attributes, object{"name": x.Name, "value": encodeValue(x.Value, encoding)})
	}
	return object{"XAttrs": attributes}, as(err, fault.NoAttribute, "org.apache.hadoop.hdfs.protocol.XAttrNotFoundException")
}

// listXAttrs has the names as JSON within a JSON string, as HDFS does.
func listXAttrs(c *call) (any, error) {
	names, err := c.fs.XAttrNames(c.ctx, c.path)
	text, _ := json.Marshal(append([]string{}, names...))
	return object{"XAttrNames": string(text)}, err
}
