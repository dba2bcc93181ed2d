// Package front serves the HTTP API. It names the caller of each request and hands
// it to a role; it holds no rule of its own about what a caller may do.
package front

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"bigc/consensus/coordinator"
	"bigc/consensus/fault"
	"bigc/consensus/trust"
	files "bigc/fs/client"
	"bigc/node/api"
)

// MaxRequest bounds the JSON body of a call.
const MaxRequest = 8 << 20

// How long a caller that has not been named may take to send a request, and to read
// the answer, which may be the binary.
const (
	strangerSends = 30 * time.Second
	strangerReads = 5 * time.Minute
)

// Server is a node's HTTP front door.
type Server struct {
	mux         *http.ServeMux
	gate        *trust.Gate
	coordinator *coordinator.Coordinator
	expected    int
	files       *files.Client
}

// New returns a server with the calls about the cluster itself. Each subsystem adds its own.
// The cluster is not called healthy while it has fewer nodes than expected.
func New(gate *trust.Gate, c *coordinator.Coordinator, expected int) *Server {
	s := &Server{mux: http.NewServeMux(), gate: gate, coordinator: c, expected: expected}
	s.HandleStream("/", func(_ http.ResponseWriter, r *http.Request, _ trust.Caller) error {
		return fault.Unsupported.Errorf("this node does not serve %.20s %.100q: use the same version of bigc at both ends", r.Method, r.URL.Path)
	})
	s.serveCluster()
	return s
}

// Handle serves a JSON call.
func Handle[Req, Resp any](s *Server, e api.Endpoint[Req, Resp], h func(ctx context.Context, caller trust.Caller, req Req) (Resp, error)) {
	s.HandleStream("POST "+string(e), func(w http.ResponseWriter, r *http.Request, caller trust.Caller) error {
		return answer(w, r, MaxRequest, func(req Req) (Resp, error) { return h(r.Context(), caller, req) })
	})
}

func answer[Req, Resp any](w http.ResponseWriter, r *http.Request, limit int64, h func(Req) (Resp, error)) error {
	var req Req
	if r.ContentLength > limit {
		return fault.TooLarge.Errorf("the request has %d bytes, and the limit is %d", r.ContentLength, limit)
	}
	if r.ContentLength != 0 {
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit)).Decode(&req); err != nil {
			return fault.Invalid.Errorf("read the request: %v", err)
		}
	}
	resp, err := h(req)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(resp)
}

// HandleStream serves a request whose body or response is not JSON. An error that
// comes after the response has begun cuts the connection, so the client cannot take
// part of a response for the whole.
func (s *Server) HandleStream(pattern string, h func(w http.ResponseWriter, r *http.Request, caller trust.Caller) error) {
	s.handle(pattern, s.coordinator.CheckToken, h)
}

// handleWithoutQuorum serves a report that is most needed when there is no leader to
// check a token with. The node then goes by what it last knew of the token.
func handleWithoutQuorum[Resp any](s *Server, e api.Endpoint[api.None, Resp], h func(context.Context) Resp) {
	s.handle("POST "+string(e), s.coordinator.GuessToken, func(w http.ResponseWriter, r *http.Request, _ trust.Caller) error {
		return answer(w, r, MaxRequest, func(api.None) (Resp, error) { return h(r.Context()), nil })
	})
}

func (s *Server) handle(pattern string, check tokenCheck, h func(w http.ResponseWriter, r *http.Request, caller trust.Caller) error) {
	s.HandleOpen(pattern, func(w http.ResponseWriter, r *http.Request) error {
		caller, err := s.identify(r, check)
		if err != nil {
			return err
		}
		w.Header().Set(api.PeersHeader, s.peers())
		return h(w, r, caller)
	})
}

// HandleOpen is HandleStream for the few paths that any host may use.
func (s *Server) HandleOpen(pattern string, h func(w http.ResponseWriter, r *http.Request) error) {
	s.mux.Handle(pattern, guard(refuse, h))
}

func refuse(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(statusOf(err))
	_ = json.NewEncoder(w).Encode(fault.Flatten(err))
}

// guard keeps web pages away from h, and its answers from being shown as pages. It has
// refuse tell of h's error, or cuts the connection if it is too late for that.
func guard(refuse func(http.ResponseWriter, error), h func(w http.ResponseWriter, r *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		out := &response{ResponseWriter: w}
		err := refuseBrowsers(r)
		if err == nil {
			err = h(out, r)
		}
		if err == nil {
			return
		}
		if out.begun {
			panic(http.ErrAbortHandler)
		}
		w.Header().Del("Content-Length")
		refuse(w, err)
	})
}

type response struct {
	http.ResponseWriter
	begun bool
}

func (r *response) WriteHeader(status int) {
	r.begun = true
	r.ResponseWriter.WriteHeader(status)
}

func (r *response) Write(p []byte) (int, error) {
	r.begun = true
	return r.ResponseWriter.Write(p)
}

func (r *response) Flush() {
	r.begun = true
	_ = http.NewResponseController(r.ResponseWriter).Flush() // the next write fails too
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func statusOf(err error) int {
	switch fault.Of(err) {
	case fault.Internal, fault.Corrupt:
		return http.StatusInternalServerError
	case fault.Invalid:
		return http.StatusBadRequest
	case fault.TooLarge:
		return http.StatusRequestEntityTooLarge
	case fault.Unsupported:
		return http.StatusNotImplemented
	case fault.Unauthenticated:
		return http.StatusUnauthorized
	case fault.Denied:
		return http.StatusForbidden
	case fault.NotFound:
		return http.StatusNotFound
	case fault.NoSpace:
		return http.StatusInsufficientStorage
	case fault.Unreachable, fault.Unavailable, fault.NoDataNodes, fault.NotLeader, fault.Fenced:
		return http.StatusServiceUnavailable
	}
	return http.StatusConflict
}

// peers names a few live nodes, those that follow this one, so clients spread out.
func (s *Server) peers() string {
	const most = 4
	var before, after []string
	self := s.coordinator.Self.Node
	for _, n := range s.coordinator.Transport.Book().Nodes() {
		switch {
		case !n.Alive || n.ID == self.ID:
		case n.IP.Less(self.IP) && len(before) < most:
			before = append(before, n.Addr(api.Port).String())
		case !n.IP.Less(self.IP) && len(after) < most:
			after = append(after, n.Addr(api.Port).String())
		}
	}
	all := append(after, before...)
	return strings.Join(all[:min(most, len(all))], ",")
}

// Serve answers on l, in clear and over TLS, until ctx ends.
func (s *Server) Serve(ctx context.Context, l net.Listener) error { return s.serve(ctx, l, s.mux) }

func (s *Server) serve(ctx context.Context, l net.Listener, h http.Handler) error {
	server := &http.Server{
		Handler: h, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ReadTimeout: strangerSends, WriteTimeout: strangerReads,
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelError),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, clientKey{}, conn)
		},
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	err := server.Serve(clientListener{l, s.coordinator.Credentials.FrontTLS()})
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
