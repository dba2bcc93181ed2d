//go:build !linux

package peer

import "net"

// Direct returns conn, since nodes run only on Linux.
func Direct(conn net.Conn) net.Conn { return conn }
