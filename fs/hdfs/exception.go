package hdfs

import (
	"cmp"
	"errors"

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

// thrown is an error of a call for which HDFS departs from the table.
type thrown struct {
	error
	class string
}
