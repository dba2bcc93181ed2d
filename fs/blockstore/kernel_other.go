//go:build !linux

package blockstore

import (
	"errors"
	"os"
)

// DiskSpace returns the bytes of the disk that holds dir.
func DiskSpace(string) (free, total uint64, err error) { return 0, 0, errors.ErrUnsupported }

func deviceOf(string) uint64                  { return 0 }
func openFile(string, bool) (*os.File, error) { return nil, errors.ErrUnsupported }
func syncData(*os.File) error                 { return errors.ErrUnsupported }
func writeBack(*os.File) error                { return errors.ErrUnsupported }
func dropCache(*os.File, int64)               {}
func punchHole(*os.File, int64, int64) error  { return errors.ErrUnsupported }
