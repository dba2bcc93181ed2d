package trust

import (
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	"bigc/consensus/fault"
)

// Accounts are read from files, which is too slow to do for every connection.
const accountTerm = 5 * time.Second

var accounts sync.Map // uid -> account

type account struct {
	caller Caller
	read   time.Time
}

func callerOf(uid uint32) (Caller, error) {
	if cached, ok := accounts.Load(uid); ok && time.Since(cached.(account).read) < accountTerm {
		return cached.(account).caller, nil
	}
	u, err := user.LookupId(strconv.Itoa(int(uid)))
	if err != nil {
		return Caller{}, fault.Unauthenticated.Errorf(
			"uid %d has no name in /etc/passwd: add the account, or set BIGC_TOKEN to a token from `bigc token create --user NAME`", uid)
	}
	caller := Caller{User: u.Username, Groups: groupsOf(u), Super: uid == 0 || int(uid) == os.Geteuid()}
	accounts.Store(uid, account{caller, time.Now()})
	return caller, nil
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
