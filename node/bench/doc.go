// Package bench measures bigc beside the systems that it replaces, on one machine
// and in one run. Its files have the build tag bench, and `make bench` runs them.
// It needs Linux, where it reads the servers' CPU time from /proc.
package bench
