package group_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"

	"bigc/consensus/fault"
)

// The damage would otherwise come to light on the day of the restore.
func TestADamagedCheckpointMakesNoBackup(t *testing.T) {
	c := start(t, 1, 0)
	c.bumpAll(0, 10, 0)
	c.check(c.groups[0].Backup(t.Context(), io.Discard))
	path := c.files(0, "*/state.db")[0]
	data, err := os.ReadFile(path)
	c.check(err)
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	c.check(err)
	_, err = f.WriteAt(bytes.ReplaceAll(data, []byte(marker), []byte("c counter")), 0)
	c.check(errors.Join(err, f.Close()))
	if err := c.groups[0].Backup(t.Context(), io.Discard); !errors.Is(err, fault.Corrupt) {
		t.Errorf("got %v, want Corrupt", err)
	}
	c.wantAll(0, 10, 1) // its memory has the only good copy
}
