package hdfs

import (
	"cmp"
	"errors"
	"strings"

	"bigc/consensus/fault"
)

// Clients branch on these names, in full.
const (
	ioException      = "java.io.IOException"
	notFound         = "java.io.FileNotFoundException"
	alreadyExists    = "org.apache.hadoop.fs.FileAlreadyExistsException"
	accessControl    = "org.apache.hadoop.security.AccessControlException"
	standbyException = "org.apache.hadoop.ipc.StandbyException"
)

var exceptions = map[fault.Kind]string{
	fault.Invalid:         "org.apache.hadoop.HadoopIllegalArgumentException",
	fault.Unsupported:     "java.lang.UnsupportedOperationException",
	fault.Unauthenticated: accessControl,
	fault.Denied:          accessControl,
	fault.NotFound:        notFound,
	fault.IsDirectory:     notFound,
	fault.Exists:          alreadyExists,
	fault.NotEmpty:        "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException",
	fault.NotDirectory:    "org.apache.hadoop.fs.ParentNotDirectoryException",
	fault.LeaseHeld:       "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException",
	fault.NoLease:         "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException",
	fault.Recovering:      "org.apache.hadoop.hdfs.protocol.RecoveryInProgressException",
	fault.NameQuota:       "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException",
	fault.SpaceQuota:      "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException",
	fault.NoDataNodes:     "org.apache.hadoop.ipc.RetriableException",
	// This node could not reach a NameNode, so a client that knows other nodes should try them.
	fault.Unavailable: standbyException,
	fault.Unreachable: standbyException,
	fault.NotLeader:   standbyException,
}

// Exception returns the Java class that HDFS would throw for err.
func Exception(err error) string {
	if t, ok := errors.AsType[thrown](err); ok {
		return t.class
	}
	return cmp.Or(exceptions[fault.Of(err)], ioException)
}

// openings are the words by which clients, and people's scripts, know some errors.
var openings = map[fault.Kind]string{
	fault.NotFound:    "File does not exist",
	fault.IsDirectory: "Path is not a file",
	fault.Denied:      "Permission denied",
}

// Message returns err's text, as a client of HDFS expects it to begin.
func Message(err error) string {
	kind := fault.Of(err)
	if opening, ok := openings[kind]; ok {
		return opening + ": " + strings.Replace(err.Error(), ": "+string(kind), "", 1)
	}
	return err.Error()
}

// thrown is an error of a call for which HDFS departs from the table.
type thrown struct {
	error
	class string
}

func (t thrown) Unwrap() error { return t.error }

// as gives err another class if it is of this kind.
func as(err error, kind fault.Kind, class string) error {
	if errors.Is(err, kind) {
		return thrown{err, class}
	}
	return err
}
