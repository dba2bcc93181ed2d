//go:build !linux

package trust

func socketUID(Socket) (uint32, error) { return 0, errNoSocket }
