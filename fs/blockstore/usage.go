package blockstore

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
	// Retired disks take no new replicas.
	Retired bool
	// Failure says why the disk is out of use. It is empty if it works.
	Failure string
}

// Usage measures the disks. Those that share a file system count it once.
func (s *Store) Usage() (u Usage) {
	counted := map[uint64]bool{}
	for _, d := range s.disks {
		s.mu.Lock()
		disk, failure := DiskUsage{Path: d.Path, Used: d.used, Retired: d.Retired}, d.failure
		u.Replicas = s.index.Len()
		s.mu.Unlock()
		if failure != nil {
			disk.Failure = failure.Error()
		} else {
			disk.Free, disk.Capacity, _ = s.measure(d)
		}
		if u.Used += disk.Used; failure == nil && !d.Retired && !counted[deviceOf(d.Path)] {
			counted[deviceOf(d.Path)], u.Capacity, u.Free = true, u.Capacity+disk.Capacity, u.Free+disk.Free
		}
		u.Disks = append(u.Disks, disk)
	}
	return u
}
