package front

import (
	"context"

	"bigc/consensus/coordinator"
	"bigc/consensus/trust"
	"bigc/node/api"
)

func (s *Server) serveLogins(tree *coordinator.Tree) {
	Handle(s, api.ZKUserAdd, func(ctx context.Context, caller trust.Caller, user api.ZKUser) (api.None, error) {
		return api.None{}, tree.SetLogin(ctx, caller, user.Name, user.Password)
	})
	Handle(s, api.ZKUserList, func(ctx context.Context, caller trust.Caller, _ api.None) ([]string, error) {
		names, err := tree.Logins(ctx, caller)
		return append([]string{}, names...), err
	})
	Handle(s, api.ZKUserRemove, func(ctx context.Context, caller trust.Caller, user api.ZKUser) (api.None, error) {
		return api.None{}, tree.RemoveLogin(ctx, caller, user.Name)
	})
}
