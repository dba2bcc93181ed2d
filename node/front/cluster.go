package front

import (
	"context"
	"net/http"
	"strings"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/node/api"
)

const maxJoinRequest = 16 << 10

func (s *Server) serveCluster() {
	c := s.coordinator
	handleWithoutQuorum(s, api.ClusterStatus, s.status)
	Handle(s, api.TokenCreate, func(ctx context.Context, caller trust.Caller, req api.TokenRequest) (api.NewToken, error) {
		secret, token, err := c.CreateToken(ctx, caller, req.User, req.TTL)
		return api.NewToken{Token: describeToken(token), Secret: secret.Reveal(), Origin: s.origin()}, err
	})
	Handle(s, api.TokenList, func(ctx context.Context, caller trust.Caller, _ api.None) ([]api.Token, error) {
		tokens, err := c.Tokens(ctx, caller)
		list := []api.Token{}
		for _, t := range tokens {
			list = append(list, describeToken(t))
		}
		return list, err
	})
	Handle(s, api.TokenRevoke, func(ctx context.Context, caller trust.Caller, id string) (api.None, error) {
		return api.None{}, c.RevokeToken(ctx, caller, id)
	})
	Handle(s, api.NodeRemove, func(ctx context.Context, caller trust.Caller, req api.NodeRemoval) (api.None, error) {
		node, err := findNode(c.Transport.Book().Nodes(), req.Node)
		if err == nil && caller.Super && !req.Force {
			err = s.files.CheckDispensable(ctx, node.ID)
		}
		if err != nil {
			return api.None{}, err
		}
		return api.None{}, c.Remove(ctx, caller, node.ID)
	})
	Handle(s, api.NodeDrain, s.drain)
	s.HandleStream("GET "+api.BackupPath, s.backup)
	s.HandleOpen("POST "+string(api.Join), s.join)
}

func (s *Server) join(w http.ResponseWriter, r *http.Request) error {
	token, err := bearer(r, trust.JoinToken)
	if err == nil {
		err = answer(w, r, maxJoinRequest, func(body []byte) ([]byte, error) {
			var member coordinator.Member
			if err := state.Decode(body, &member); err != nil {
				return nil, fault.Invalid.Errorf("read the request: %v", err)
			}
			admission, err := s.coordinator.Join(r.Context(), token, member)
			return state.Encode(admission), err
		})
	}
	if err != nil {
		s.gate.Refused(trust.SocketOf(clientOf(r)), err)
	}
	return err
}

func describeToken(t coordinator.Token) api.Token {
	return api.Token{ID: t.Hash.ID(), Kind: string(t.Kind), User: t.User, Created: t.Created, Expires: t.Expires}
}

func findNode(nodes []peer.Node, name string) (found peer.Node, _ error) {
	var ids []string
	for _, n := range nodes {
		if n.IP.String() == name || n.ID.String() == strings.ToLower(name) {
			found, ids = n, append(ids, n.ID.String())
		}
	}
	switch len(ids) {
	case 0:
		return found, fault.NotFound.Errorf("no node has the address or ID %.100q: see `bigc node ls`", name)
	case 1:
		return found, nil
	}
	return found, fault.Invalid.Errorf("several nodes have had the address %s: name one by its ID (%s)", name, strings.Join(ids, ", "))
}
