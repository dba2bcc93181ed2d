package datanode

// Usage is a node's space in bytes, over the disks that work.
type Usage struct {
	// Free leaves out the reserve, and Used counts only replicas.
	Capacity, Free, Used int64
	Replicas             int
	Disks                []DiskUsage
}

// DiskUsage describes one disk.
type DiskUsage struct {
	Path                 string
	Capacity, Free, Used int64
	// Failure says why the disk is out of use, and what to do. It is empty if it works.
	Failure string
}

// Usage measures the disks.
func (d *DataNode) Usage() Usage {
	free, total, _ := d.store.space(d.store.dir)
	return Usage{Capacity: int64(total), Free: int64(free)}
}
