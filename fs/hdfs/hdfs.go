// Package hdfs serves HDFS's ClientProtocol and ClientDatanodeProtocol, on every node.
// It only translates: the rules are behind fs/client.
package hdfs
