package namenode

import (
	"context"
	"slices"
	"time"

	"bigc/consensus/group"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/fs/namespace"
)

// reapBacklog is how many deletes may wait for a node before reaping slows down for it.
const reapBacklog = 50_000

// reap frees deleted trees, one short command after another.
func (n *NameNode) reap(ctx context.Context, r *group.Reign) {
	for ctx.Err() == nil {
		applied := n.Group.Applied()
		var due, ahead bool
		n.Group.View(func() {
			due = n.Namespace.Reapable()
			ahead = due && slices.ContainsFunc(n.book.Nodes(), func(node peer.Node) bool {
				return node.Alive && n.Namespace.Backlog(node.ID) > reapBacklog
			})
		})
		if !due {
			select {
			case <-applied:
			case <-ctx.Done():
			}
		}
		if !due || commit(ctx, r, command{Reap: &namespace.Reap{}}) != nil || ahead {
			peer.Pause(ctx, logPause)
		}
	}
}

// checkpointEvery goes by the clock, so that changes of leader do not put it off.
const checkpointEvery = time.Hour

func (n *NameNode) emptyTrash(ctx context.Context, r *group.Reign) {
	for peer.Pause(ctx, time.Until(time.Now().Truncate(checkpointEvery).Add(checkpointEvery))) {
		n.expunge(ctx, r)
	}
}

func (n *NameNode) expunge(ctx context.Context, r *group.Reign) {
	for req, more := (namespace.List{Path: namespace.Homes}), true; more && ctx.Err() == nil; {
		var users []string
		n.Group.View(func() {
			page, _ := n.Namespace.List(trust.System, req) // there may be no homes
			for _, home := range page.Entries {
				if bin, _ := n.Namespace.Stat(trust.System, namespace.TrashOf(home.Name)); bin.Children > 0 {
					users = append(users, home.Name)
				}
				req.After = home.Name
			}
			more = page.More
		})
		for _, user := range users {
			if err := commit(ctx, r, command{Expunge: &namespace.Expunge{User: user}}); err != nil && ctx.Err() == nil {
				n.Log.Warn("could not empty a trash", "user", user, "error", err)
			}
		}
	}
}
