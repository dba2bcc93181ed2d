package api

import "time"

// The calls about the cluster itself.
const (
	ClusterStatus = Endpoint[None, Status]("/v1/status")
	NodeRemove    = Endpoint[NodeRemoval, None]("/v1/node/remove")
	NodeDrain     = Endpoint[NodeDraining, None]("/v1/node/drain")
	TokenCreate   = Endpoint[TokenRequest, NewToken]("/v1/token/create")
	TokenList     = Endpoint[None, []Token]("/v1/token/list")
	TokenRevoke   = Endpoint[string, None]("/v1/token/revoke")
	// Join takes a join token. Both bodies are CBOR, and for nodes only.
	Join = Endpoint[[]byte, []byte]("/v1/join")
)

// Status is the cluster as one node sees it. It needs no quorum.
type Status struct {
	// Healthy says that every role is held with a quorum, and that the cluster has
	// the voters it can have. Nodes may be down all the same: see Findings.
	Healthy  bool      `json:"healthy"`
	Cluster  string    `json:"cluster"`
	Node     string    `json:"node"` // the one that answered
	Roles    Roles     `json:"roles"`
	Nodes    []Node    `json:"nodes"`
	Findings []Finding `json:"findings"`
}

// Up counts the nodes that are alive.
func (s Status) Up() (up int) {
	for _, n := range s.Nodes {
		if n.Alive {
			up++
		}
	}
	return up
}

// Roles has the address of each role's holder, or "" while there is none.
type Roles struct {
	Coordinator string `json:"coordinator"`
	NameNode    string `json:"namenode"`
	RM          string `json:"rm"`
}

// Node is one member.
type Node struct {
	ID      string   `json:"id"`
	Addr    string   `json:"addr"`
	Rack    string   `json:"rack"`
	Alive   bool     `json:"alive"`
	Lost    bool     `json:"lost"` // down for so long that its work has gone to others
	Leaving bool     `json:"leaving"`
	Voter   bool     `json:"voter"`
	Learner bool     `json:"learner"`
	Gateway bool     `json:"gateway"`
	Roles   []string `json:"roles"`
	Version string   `json:"version"`
	// PortOffset is added to the usual number of each of its ports.
	PortOffset int `json:"port_offset,omitempty"`
	// Draining nodes take no new blocks or tasks. Left is what such a node still
	// holds, and nil if the NameNode could not say.
	Draining bool  `json:"draining"`
	Left     *Load `json:"left,omitempty"`
}

// Load is the replicas on one node.
type Load struct {
	Blocks int   `json:"blocks"`
	Bytes  int64 `json:"bytes"`
	// Open counts those of Blocks that are being written.
	Open int `json:"open"`
}

// Drained reports whether a drain has finished.
func (n Node) Drained() bool { return n.Left != nil && n.Left.Blocks == 0 }

// State says in one word how the node is.
func (n Node) State() string {
	switch {
	case n.Leaving:
		return "leaving"
	case n.Drained():
		return "drained"
	case n.Alive && n.Draining:
		return "draining"
	case n.Alive:
		return "up"
	case n.Lost:
		return "lost"
	}
	return "down"
}

// Kind says in one word what part the node takes.
func (n Node) Kind() string {
	switch {
	case n.Voter:
		return "voter"
	case n.Learner:
		return "learner"
	case n.Gateway:
		return "gateway"
	}
	return "worker"
}

// Finding is something that an operator should know, and what to do about it.
type Finding struct {
	Code    string `json:"code"` // stable, for scripts
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

// NodeRemoval names a node by its address or its ID.
type NodeRemoval struct {
	Node  string `json:"node"`
	Force bool   `json:"force"`
}

// NodeDraining begins or undoes the drain of a node, named by its address or its ID.
type NodeDraining struct {
	Node string `json:"node"`
	Undo bool   `json:"undo"`
	// Check only asks whether the other nodes can hold its blocks.
	Check bool `json:"check"`
}

// TokenRequest asks for a user's token, or for a join token if User is empty.
type TokenRequest struct {
	User string        `json:"user"`
	TTL  time.Duration `json:"ttl_ns"`
}

// Token describes a token without revealing it.
type Token struct {
	ID      string    `json:"id"`
	Kind    string    `json:"kind"`
	User    string    `json:"user,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
}

// NewToken is the only time that a token's secret is shown.
type NewToken struct {
	Token
	Secret string `json:"secret"`
	Origin Origin `json:"origin"` // the node that answered
}
