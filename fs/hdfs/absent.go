package hdfs

import (
	"strings"

	"bigc/consensus/fault"
	"bigc/fs/proto"
)

// onlyStoragePolicy keeps every replica on a disk.
const onlyStoragePolicy = "HOT"

var (
	errNoErasureCoding   = fault.Unsupported.Errorf("bigc has no erasure coding: every file is replicated, so leave the policy out")
	errNoStoragePolicies = fault.Unsupported.Errorf("bigc has no storage policy but %s: leave the policy out", onlyStoragePolicy)
)

// absentCalls belong to the features that bigc lacks. Ordinary commands ask whether a
// path uses one, and are told that it does not. Whatever would use one is refused.
func absentCalls() methods {
	calls := methods{
		"getEZForPath":               call.nothing,
		"getErasureCodingPolicy":     call.nothingAtPath,
		"getErasureCodingPolicies":   call.nothing,
		"getErasureCodingCodecs":     call.nothing,
		"getSnapshottableDirListing": call.nothing,
		"getDataEncryptionKey":       call.nothing,
		"getDelegationToken":         call.nothing, // as from an HDFS without Kerberos
		"listEncryptionZones":        call.emptyList,
		"listCacheDirectives":        call.emptyList,
		"listCachePools":             call.emptyList,
		"getStoragePolicies":         call.getStoragePolicies,
		"getStoragePolicy":           call.getStoragePolicy,
		"setStoragePolicy":           call.setStoragePolicy,
		"unsetStoragePolicy":         call.nothingAtPath,
		// With no encryption zones there is no root but one.
		"getEnclosingRoot": func(c call) (proto.Fields, error) { return c.reply.String(1, "/"), nil },
	}
	refuse := func(err error, names string) {
		for name := range strings.FieldsSeq(names) {
			calls[name] = func(call) (proto.Fields, error) { return nil, err }
		}
	}
	refuse(thrown{fault.Unsupported.Errorf("bigc has no snapshots: copy the directory instead"), "org.apache.hadoop.hdfs.protocol.SnapshotException"},
		`allowSnapshot disallowSnapshot createSnapshot deleteSnapshot renameSnapshot
		getSnapshotListing getSnapshotDiffReport getSnapshotDiffReportListing`)
	// Tools take a refusal of getAclStatus to mean that they need not copy ACLs.
	refuse(thrown{fault.Unsupported.Errorf("bigc has no ACLs: use owners, groups and modes"), "org.apache.hadoop.hdfs.protocol.AclException"},
		`getAclStatus setAcl modifyAclEntries removeAclEntries removeDefaultAcl removeAcl`)
	refuse(fault.Unsupported.Errorf("bigc has no encryption zones: encrypt the disks, or the files before storing them"),
		`createEncryptionZone reencryptEncryptionZone listReencryptionStatus`)
	refuse(errNoErasureCoding, `setErasureCodingPolicy unsetErasureCodingPolicy addErasureCodingPolicies
		removeErasureCodingPolicy enableErasureCodingPolicy disableErasureCodingPolicy getECTopologyResultForPolicies`)
	refuse(fault.Unsupported.Errorf("bigc has no symbolic links"), `createSymlink getLinkTarget`)
	return calls
}

func (c call) nothing() (proto.Fields, error) { return c.reply, nil }

func (c call) nothingAtPath() (proto.Fields, error) {
	_, err := c.stat()
	return c.reply, err
}

// emptyList has no entries, and no more to come.
func (c call) emptyList() (proto.Fields, error) { return c.reply.Bool(2, false), nil }

func (c call) getStoragePolicies() (proto.Fields, error) {
	const id = 7
	return c.reply.Bytes(1, proto.Fields{}.Varint(1, id).String(2, onlyStoragePolicy).Bytes(3, proto.Fields{}.Varint(1, diskStorage))), nil
}

func (c call) getStoragePolicy() (proto.Fields, error) {
	if _, err := c.stat(); err != nil {
		return nil, err
	}
	return c.getStoragePolicies()
}

func (c call) setStoragePolicy() (proto.Fields, error) {
	var policy string
	if err := c.decode(proto.Into{2: &policy}); err != nil {
		return nil, err
	}
	if !strings.EqualFold(policy, onlyStoragePolicy) {
		return nil, errNoStoragePolicies
	}
	return c.nothingAtPath()
}
