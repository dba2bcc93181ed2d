package front

import (
	"context"
	"net/http"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/znode"
	"bigc/node/api"
)

func (s *Server) serveLocks(tree *coordinator.Tree) {
	handleVisit(s, tree, api.ZKJoin, func(ctx context.Context, v coordinator.Visitor, req api.ZKJoinRequest) (api.ZKTicket, error) {
		timeout := time.Duration(req.TimeoutMillis) * time.Millisecond
		ticket, err := v.Join(ctx, coordinator.Candidacy{Path: req.Path, Name: req.Name, Timeout: timeout, Election: req.Election})
		return api.ZKTicket{Session: uint64(ticket.Session), Password: ticket.Password, Znode: ticket.Znode}, err
	})
	handleVisit(s, tree, api.ZKHolder, func(ctx context.Context, v coordinator.Visitor, req api.ZKTarget) (api.ZKStanding, error) {
		return describeStanding(v.Holder(ctx, req.Path))
	})
	handleTicket(s, api.ZKRenew, func(ctx context.Context, req api.ZKRenewRequest) (api.ZKStanding, error) {
		return describeStanding(tree.Renew(ctx, ticketOf(req.ZKTicket), req.Held, time.Duration(req.WaitMillis)*time.Millisecond))
	})
	handleTicket(s, api.ZKLeave, func(ctx context.Context, req api.ZKTicket) (api.None, error) {
		return api.None{}, tree.Leave(ctx, ticketOf(req))
	})
}

// handleTicket serves a call that brings its own proof. It checks the caller's token if
// there is one, and otherwise only the host, whose node may be down.
func handleTicket[Req, Resp any](s *Server, e api.Endpoint[Req, Resp], h func(context.Context, Req) (Resp, error)) {
	s.HandleOpen("POST "+string(e), func(w http.ResponseWriter, r *http.Request) (err error) {
		if r.Header.Get("Authorization") != "" {
			_, err = s.identify(r, s.coordinator.CheckToken)
		} else {
			err = s.gate.Admit(clientOf(r))
		}
		if err != nil {
			return err
		}
		w.Header().Set(api.PeersHeader, s.peers())
		return answer(w, r, MaxRequest, func(req Req) (Resp, error) { return h(r.Context(), req) })
	})
}

func ticketOf(t api.ZKTicket) coordinator.Ticket {
	return coordinator.Ticket{Session: znode.SessionID(t.Session), Password: t.Password, Znode: t.Znode}
}

func describeStanding(s coordinator.Standing, err error) (api.ZKStanding, error) {
	return api.ZKStanding{Held: s.Held, Holder: s.Holder, Fence: int64(s.Fence)}, err
}
