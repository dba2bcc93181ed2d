package api

// BackupPath answers a superuser's GET with a zip archive of the cluster's state.
const BackupPath = "/v1/backup"

// The entries of a backup, beside one for each group that is named after it.
const (
	BackupManifestEntry = "manifest.json"
	BackupSeedEntry     = "keys"
)

// BackupFormat is the version of the archive's layout.
const BackupFormat = 1

// BackupManifest says what a backup is of.
type BackupManifest struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	Taken   string `json:"taken"`
	Version string `json:"version"`
	Note    string `json:"note"`
}

// FSPurge counts the replicas that a restore left without a file, and deletes them
// if the request is true.
const FSPurge = Endpoint[bool, int]("/v1/fs/purge")
