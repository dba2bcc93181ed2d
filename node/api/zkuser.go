package api

// The calls on the users that ZooKeeper clients log in as with SASL.
var (
	ZKUserAdd    = Endpoint[ZKUser, None]("/v1/zk/user/add")
	ZKUserList   = Endpoint[None, []string]("/v1/zk/user/ls")
	ZKUserRemove = Endpoint[ZKUser, None]("/v1/zk/user/rm")
)

// ZKUser is a SASL user.
type ZKUser struct {
	Name     string `json:"name"`
	Password string `json:"password,omitempty"`
}
