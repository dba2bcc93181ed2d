//go:build !linux

package datanode

import (
	"errors"
	"os"
)

func writeBack(*os.File) error { return errors.ErrUnsupported }

// DiskSpace returns the bytes of the disk that holds dir.
func DiskSpace(string) (free, total uint64, err error) { return 0, 0, errors.ErrUnsupported }

func socketPair() ([2]int, error) { return [2]int{}, errors.ErrUnsupported }
