package job

// Rewound fails the jobs that were unfinished when a backup was taken. Each may have
// finished or been killed since, so to carry on would repeat what it did. Their
// attempts are dropped, and a node stops any task that the RM does not know.
func (m *Machine) Rewound() {
	for _, j := range m.ActiveAfter(0) {
		j.decide(Failed, "the cluster was restored from a backup taken before it ended: run it again if it is still needed")
		j.Running = 0
		m.changed(j)
	}
	for _, a := range m.Attempts() {
		m.removeAttempt(a)
		m.dirty.Mark(attemptTable, uint64(a.ID))
	}
}
