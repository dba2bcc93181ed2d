package front

import (
	"context"
	"net"
	"net/http"

	"bigc/fs/webhdfs"
)

// ServeWebHDFS answers WebHDFS on l until ctx ends. It admits whom the API does.
func (s *Server) ServeWebHDFS(ctx context.Context, l net.Listener) error {
	web := &webhdfs.Server{Client: s.files, Book: s.coordinator.Transport.Book()}
	return s.serve(ctx, l, guard(webhdfs.Refuse, func(w http.ResponseWriter, r *http.Request) error {
		caller, err := s.admit(r, s.coordinator.CheckToken)
		if err != nil {
			return err
		}
		request, err := webhdfs.Parse(r)
		if err != nil {
			return err
		}
		user, doas := request.Claims()
		for _, name := range []string{user, doas} {
			if caller, err = s.gate.As(caller, name); err != nil {
				return err
			}
		}
		request.Secure = clientOf(r).secure
		return web.Serve(w, request, caller)
	}))
}
