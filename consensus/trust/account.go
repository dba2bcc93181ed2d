package trust

import (
	"os"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"bigc/consensus/fault"
)

// Plain reports whether name is 1 to 64 letters, digits and the given marks. Such a
// name means nothing special in a path, a log line or a terminal.
func Plain(name, marks string) bool {
	length := utf8.RuneCountInString(name)
	return length > 0 && length <= 64 && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(marks, r)
	})
}

// CheckName refuses what cannot be a user's name.
func CheckName(name string) error {
	if Plain(name, "_.@$-") && name[0] != '.' && name[0] != '-' {
		return nil
	}
	return fault.Invalid.Errorf("%.70q is not a user name: use up to 64 letters, digits and _ . @ $ -", name)
}

// Named returns the caller with this name, once the name has been established. Its
// groups are those of the account on this host, if there is one.
func Named(name string) Caller {
	if caller, ok := accounts.lookup("name "+name, func() (*user.User, error) { return user.Lookup(name) }); ok {
		return caller
	}
	return Caller{User: name}
}

func callerOf(uid uint32) (Caller, error) {
	id := strconv.FormatUint(uint64(uid), 10)
	caller, ok := accounts.lookup("uid "+id, func() (*user.User, error) { return user.LookupId(id) })
	if !ok {
		return caller, fault.Unauthenticated.Errorf(
			"uid %d has no name in /etc/passwd: add the account, or set BIGC_TOKEN to a token from `bigc token create --user NAME`", uid)
	}
	return caller, nil
}

// accountCache is emptied every few seconds. Accounts are read from files, which is
// too slow to do for every connection.
type accountCache struct {
	mu      sync.Mutex
	callers map[string]Caller
	until   time.Time
}

var accounts accountCache

func (c *accountCache) lookup(key string, find func() (*user.User, error)) (Caller, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.until) {
		c.callers, c.until = map[string]Caller{}, time.Now().Add(5*time.Second)
	}
	caller, cached := c.callers[key]
	if !cached {
		if u, err := find(); err == nil {
			caller = Caller{User: u.Username, Groups: groupsOf(u), Super: u.Uid == "0" || u.Uid == strconv.Itoa(os.Geteuid())}
		}
		c.callers[key] = caller
	}
	return caller, caller.User != ""
}

// groupsOf leaves out a group that it cannot name, which only withholds access.
func groupsOf(u *user.User) (names []string) {
	ids, _ := u.GroupIds()
	for _, id := range ids {
		if g, err := user.LookupGroupId(id); err == nil {
			names = append(names, g.Name)
		}
	}
	return names
}
