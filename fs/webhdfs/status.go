package webhdfs

import (
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"bigc/consensus/fault"
	"bigc/fs/client"
	"bigc/fs/namespace"
	"bigc/fs/transfer"
)

type fileStatus struct {
	AccessTime       int64  `json:"accessTime"`
	BlockSize        int64  `json:"blockSize"`
	ChildrenNum      int    `json:"childrenNum"`
	FileID           uint64 `json:"fileId"`
	Group            string `json:"group"`
	Length           int64  `json:"length"`
	ModificationTime int64  `json:"modificationTime"`
	Owner            string `json:"owner"`
	PathSuffix       string `json:"pathSuffix"`
	Permission       string `json:"permission"`
	Replication      int    `json:"replication"`
	StoragePolicy    int    `json:"storagePolicy"`
	Type             string `json:"type"`
}

func statusOf(i client.Info, name string) fileStatus {
	s := fileStatus{
		AccessTime: millis(i.Accessed), BlockSize: i.BlockSize, ChildrenNum: i.Children, FileID: uint64(i.ID), Group: i.Group,
		Length: i.Size, ModificationTime: millis(i.Modified), Owner: i.Owner, PathSuffix: name,
		Permission: strconv.FormatUint(uint64(i.Mode), 8), Replication: i.Replication, Type: "FILE",
	}
	if i.Dir {
		s.Type = "DIRECTORY"
	}
	return s
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// missing turns a path that leads through a file into one that does not exist.
func (c *call) missing(err error) error {
	if errors.Is(err, fault.NotDirectory) {
		return fault.NotFound.Errorf("%s", c.path)
	}
	return err
}

func getFileStatus(c *call) (any, error) {
	info, err := c.fs.Stat(c.ctx, c.path)
	return object{"FileStatus": statusOf(info, "")}, c.missing(err)
}

func (c *call) page(after string) ([]fileStatus, namespace.Page, error) {
	page, err := c.fs.ListPage(c.ctx, namespace.List{Path: c.path, After: after})
	statuses := make([]fileStatus, len(page.Entries))
	for i, e := range page.Entries {
		if statuses[i] = statusOf(e, e.Name); page.Dir != c.fs.Abs(c.path) {
			statuses[i].PathSuffix = "" // a file lists itself
		}
	}
	return statuses, page, c.missing(err)
}

// listStatus sends each page as it comes, as a directory may have millions of entries.
func listStatus(c *call) (any, error) {
	c.w.Header().Set("Content-Type", "application/json")
	for after, lead := "", `{"FileStatuses":{"FileStatus":[`; ; lead = "," {
		statuses, page, err := c.page(after)
		if err != nil {
			return nil, err
		}
		if len(statuses) == 0 && after != "" { // the rest was deleted meanwhile
			lead = ""
		}
		array, _ := json.Marshal(statuses)
		text := append([]byte(lead), array[1:len(array)-1]...)
		if !page.More {
			text = append(text, "]}}\n"...)
		}
		if _, err := c.w.Write(text); err != nil || !page.More {
			return nil, err
		}
		after = page.Entries[len(page.Entries)-1].Name
	}
}

func listStatusBatch(c *call) (any, error) {
	statuses, page, err := c.page(c.text("startafter"))
	listing := object{"FileStatuses": object{"FileStatus": statuses}}
	return object{"DirectoryListing": object{"partialListing": listing, "remainingEntries": page.Remaining}}, err
}

func quotaOf(s namespace.Summary) object {
	return object{"quota": s.NameQuota, "spaceQuota": s.SpaceQuota, "spaceConsumed": s.Space, "typeQuota": object{}}
}

func getContentSummary(c *call) (any, error) {
	s, err := c.fs.Summary(c.ctx, c.path)
	o := quotaOf(s)
	o["length"], o["fileCount"], o["directoryCount"], o["ecPolicy"] = s.Length, s.Files, s.Dirs, ""
	o["snapshotLength"], o["snapshotFileCount"], o["snapshotDirectoryCount"], o["snapshotSpaceConsumed"] = 0, 0, 0, 0
	if s.Dirs == 0 {
		o["ecPolicy"] = "Replicated"
	}
	return object{"ContentSummary": o}, err
}

func getQuotaUsage(c *call) (any, error) {
	s, err := c.fs.Summary(c.ctx, c.path)
	o := quotaOf(s)
	o["fileAndDirectoryCount"] = s.Files + s.Dirs
	return object{"QuotaUsage": o}, err
}

func getHomeDirectory(c *call) (any, error) { return object{"Path": namespace.Home(c.user)}, nil }

func getTrashRoot(c *call) (any, error) { return object{"Path": namespace.TrashOf(c.user)}, nil }

// getDelegationToken answers as HDFS does without Kerberos.
func getDelegationToken(*call) (any, error) { return object{"Token": nil}, nil }

func getServerDefaults(*call) (any, error) {
	return object{"FsServerDefaults": object{
		"blockSize": namespace.DefaultBlockSize, "replication": namespace.DefaultReplication, "trashInterval": int(namespace.TrashInterval.Minutes()),
		"bytesPerChecksum": transfer.DefaultChecksum.Chunk, "checksumType": transfer.DefaultChecksum.Type,
		"writePacketSize": 64 << 10, "fileBufferSize": 4096, "encryptDataTransfer": false, "keyProviderUri": "", "defaultStoragePolicyId": 7,
	}}, nil
}

func getStatus(c *call) (any, error) {
	total, _ := c.Client.Usage(c.ctx)
	return object{"FsStatus": object{"capacity": total.Capacity, "used": total.Used, "remaining": total.Free}}, nil
}

func checkAccess(c *call) (any, error) {
	action, want := c.text("fsaction"), namespace.Mode(0)
	for i := range 3 {
		if want <<= 1; len(action) == 3 && action[i] == "rwx"[i] {
			want++
		} else if len(action) != 3 || action[i] != '-' {
			return nil, invalid("fsaction", "got %.10q, want one like r-x", action)
		}
	}
	return nil, c.fs.Access(c.ctx, c.path, want)
}
