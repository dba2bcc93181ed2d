package front

import (
	"context"
	"slices"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/node/api"
)

func (s *Server) drain(ctx context.Context, caller trust.Caller, req api.NodeDraining) (none api.None, _ error) {
	if err := caller.NeedSuper("drain nodes"); err != nil {
		return none, err
	}
	node, err := findNode(s.coordinator.Transport.Book().Nodes(), req.Node)
	if err != nil {
		return none, err
	}
	if !req.Undo {
		if err := s.files.CheckDrainable(ctx, node.ID); err != nil {
			return none, fault.Of(err).Errorf("%s cannot be drained: %v", node.IP, err)
		}
	}
	if req.Check {
		return none, nil
	}
	return none, s.coordinator.SetDraining(ctx, caller, node.ID, !req.Undo)
}

// weigh says what is left on the nodes that are draining, if the NameNode can tell in time.
func (s *Server) weigh(ctx context.Context, nodes []api.Node) {
	if !slices.ContainsFunc(nodes, func(n api.Node) bool { return n.Draining }) {
		return
	}
	census, err := s.files.Census(ctx)
	if err != nil {
		return
	}
	for i := range nodes {
		if n := &nodes[i]; n.Draining {
			id, _ := peer.ParseID(n.ID)
			n.Left = new(api.Load(census.Load(id)))
		}
	}
}
