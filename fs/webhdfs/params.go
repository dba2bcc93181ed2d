package webhdfs

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"bigc/fs/namespace"
)

// params are a request's parameters, whose names have no case. A value that cannot be
// read leaves its error in bad, which an operation checks before it acts.
type params struct {
	values url.Values
	bad    error
}

func parseParams(query string) (params, error) {
	given, err := url.ParseQuery(strings.ReplaceAll(query, ";", "%3B")) // which Go alone takes for a separator
	if err != nil {
		return params{}, thrown{fmt.Errorf("read the parameters: %w", err), illegalArgument}
	}
	p := params{values: url.Values{}}
	for name, values := range given {
		p.values[strings.ToLower(name)] = values
	}
	return p, nil
}

// invalid is worded as in HDFS, where a client looks for it to tell an older server.
func invalid(name, format string, args ...any) error {
	return thrown{fmt.Errorf("Invalid value for webhdfs parameter %q: %s", name, fmt.Sprintf(format, args...)), illegalArgument} //nolint:staticcheck // see above
}

func (p *params) refuse(name, want string) {
	p.bad = cmp.Or(p.bad, invalid(name, "got %.40q, want %s", p.text(name), want))
}

func (p *params) text(name string) string { return p.values.Get(name) }

// given reports whether there is a value. Java writes one that it lacks as null.
func (p *params) given(name string) bool { return p.text(name) != "" && p.text(name) != "null" }

func (p *params) required(name string) string {
	if p.text(name) == "" {
		p.refuse(name, "a value")
	}
	return p.text(name)
}

func (p *params) absolute(name string) string {
	if !strings.HasPrefix(p.text(name), "/") {
		p.refuse(name, "an absolute path")
	}
	return p.text(name)
}

func (p *params) flag(name string, otherwise bool) bool {
	if !p.given(name) {
		return otherwise
	}
	value := strings.ToLower(p.text(name))
	if value != "true" && value != "false" {
		p.refuse(name, "true or false")
	}
	return value == "true"
}

func (p *params) number(name string, least, otherwise int64) int64 {
	if !p.given(name) {
		return otherwise
	}
	n, err := strconv.ParseInt(p.text(name), 10, 64)
	if err != nil || n < least {
		p.refuse(name, fmt.Sprint("a number from ", least))
	}
	return n
}

func (p *params) mode() *namespace.Mode {
	if !p.given("permission") {
		return nil
	}
	n, err := strconv.ParseUint(p.text("permission"), 8, 10)
	if err != nil {
		p.refuse("permission", "octal from 0 to 1777")
	}
	return new(namespace.Mode(n))
}

// options reads a list with commas, of which each must be a known one.
func (p *params) options(name string, known ...string) map[string]bool {
	set := map[string]bool{}
	for option := range strings.FieldsFuncSeq(strings.ToUpper(p.text(name)), func(r rune) bool { return r == ',' || r == ' ' }) {
		if set[option] = true; !slices.Contains(known, option) {
			p.refuse(name, "some of "+strings.Join(known, ", "))
		}
	}
	return set
}
