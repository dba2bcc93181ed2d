package keeper

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"bigc/sched/frame"
	"bigc/sched/task"
)

// journal holds the ends that have not been forgotten, in memory and in a file.
// Forgetting writes nothing: an end that comes back is only forgotten again.
type journal struct {
	path     string
	file     *os.File
	ends     map[task.AttemptID]End
	records  int // in the file
	unsynced bool
}

// journalSlack is how many forgotten ends the file may hold before it is rewritten.
const journalSlack = 4096

func openJournal(path string) (*journal, error) {
	j := &journal{path: path, ends: map[task.AttemptID]End{}}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// A tail torn by a power cut loses its ends, and those tasks run again.
	for frames := frame.NewReader(bytes.NewReader(data)); ; {
		var end End
		if frames.Next(&end) != nil {
			return j, j.rewrite()
		}
		j.ends[end.Exit.Attempt] = end
	}
}

func (j *journal) add(end End) error {
	j.ends[end.Exit.Attempt] = end
	if j.records++; j.records > len(j.ends)+journalSlack {
		return j.rewrite()
	}
	j.unsynced = true
	_, err := j.file.Write(frame.Append(nil, end))
	return err
}

// sync puts the ends on disk. An end is usually committed by the RM and forgotten
// within milliseconds, so a busy node seldom has to.
func (j *journal) sync() error {
	if !j.unsynced || len(j.ends) == 0 {
		return nil
	}
	j.unsynced = false
	return j.file.Sync()
}

// rewrite replaces the file with one that holds only the ends still remembered.
func (j *journal) rewrite() error {
	var data []byte
	for _, end := range j.ends {
		data = frame.Append(data, end)
	}
	if err := renameio.WriteFile(j.path, data, 0o600, renameio.WithTempDir(filepath.Dir(j.path))); err != nil {
		return err
	}
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if j.file != nil {
		_ = j.file.Close()
	}
	j.file, j.records, j.unsynced = file, len(j.ends), false
	return nil
}
