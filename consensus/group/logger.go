package group

import (
	"log/slog"

	"go.etcd.io/raft/v3"
)

// raftLogger keeps Raft's running commentary at the debug level. What an operator
// needs to know, the group says itself.
func raftLogger(name string) raft.Logger {
	handler := slog.Default().With("group", name).Handler()
	return &raft.DefaultLogger{Logger: slog.NewLogLogger(handler, slog.LevelDebug)}
}
