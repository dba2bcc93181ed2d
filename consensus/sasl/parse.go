package sasl

import (
	"regexp"
	"strings"
)

var (
	directive = regexp.MustCompile(`(?s)^([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s",]*))\s*(?:,|$)`)
	escape    = regexp.MustCompile(`(?s)\\(.)`)
)

// parse reads a list of name=value and name="value". No name may come twice.
func parse(list string) (values map[string]string, ok bool) {
	values = map[string]string{}
	for {
		if list = strings.TrimLeft(list, ", \t\r\n"); list == "" {
			return values, true
		}
		match := directive.FindStringSubmatch(list)
		if match == nil {
			return nil, false
		}
		name := strings.ToLower(match[1])
		if _, again := values[name]; again {
			return nil, false
		}
		values[name], list = escape.ReplaceAllString(match[2], "$1")+match[3], list[len(match[0]):]
	}
}
