package api

import "time"

// Doctor examines every node that can be reached. It needs no quorum.
const Doctor = Endpoint[None, Diagnosis]("/v1/doctor")

// Diagnosis is what the doctor found.
type Diagnosis struct {
	Findings []Finding `json:"findings"`
	Nodes    []Checkup `json:"nodes"`
}

// Checkup is one node's account of itself.
type Checkup struct {
	Addr    string `json:"addr"`
	Version string `json:"version"`
	// Clock is the node's time, and Skew how far that is surely from the asking node's.
	Clock       time.Time     `json:"clock"`
	Skew        time.Duration `json:"skew_ns"`
	DiskFree    uint64        `json:"disk_free"`
	DiskTotal   uint64        `json:"disk_total"`
	SyncTime    time.Duration `json:"sync_ns"`
	FileLimit   uint64        `json:"file_limit"`
	CertExpires time.Time     `json:"certificate_expires"`
	Disks       []Disk        `json:"disks"`
	// Settings are the flags that should be the same on every node.
	Settings string `json:"settings"`
	// Unreachable lists the ports, of nodes that are up, that this one cannot connect to.
	Unreachable []string `json:"unreachable"`
	// Failure is why the node gave no account, or only part of one.
	Failure string `json:"failure,omitempty"`
}

// Disk is a directory that holds blocks. Free leaves out the reserve.
type Disk struct {
	Path     string `json:"path"`
	Capacity int64  `json:"capacity"`
	Free     int64  `json:"free"`
	Used     int64  `json:"used"`
	Retired  bool   `json:"retired,omitempty"`
	// Failure says why the disk is out of use.
	Failure string `json:"failure,omitempty"`
}
