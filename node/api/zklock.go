package api

// The calls on locks. From a host of the cluster a ticket is all the proof that ZKRenew
// and ZKLeave need, so a lock outlives the node that vouched for its holder.
var (
	ZKJoin   = Endpoint[ZKJoinRequest, ZKTicket]("/v1/zk/lock/join")
	ZKRenew  = Endpoint[ZKRenewRequest, ZKStanding]("/v1/zk/lock/renew")
	ZKLeave  = Endpoint[ZKTicket, None]("/v1/zk/lock/leave")
	ZKHolder = Endpoint[ZKTarget, ZKStanding]("/v1/zk/lock/holder")
)

// ZKJoinRequest enters the queue of a lock or an election.
type ZKJoinRequest struct {
	ZKTarget
	Name          string `json:"name"`
	TimeoutMillis int32  `json:"timeout_ms"`
	Election      bool   `json:"election,omitempty"`
}

// ZKTicket is a place in the queue. It lasts for the timeout from the start of each call that
// succeeds, provided that the answer comes before it has lapsed.
type ZKTicket struct {
	Session  uint64 `json:"session"`
	Password []byte `json:"password"`
	Znode    string `json:"znode"`
}

// ZKRenewRequest renews a ticket. If Held is still right, the answer waits for a change.
type ZKRenewRequest struct {
	ZKTicket
	Held       bool  `json:"held"`
	WaitMillis int32 `json:"wait_ms"`
}

// ZKStanding says who holds a lock. Fence is higher for each holder than for all before it.
type ZKStanding struct {
	Held   bool   `json:"held,omitempty"`
	Holder string `json:"holder"`
	Fence  int64  `json:"fence"`
}
