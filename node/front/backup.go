package front

import (
	"archive/zip"
	"compress/flate"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"bigc/consensus/state"
	"bigc/consensus/trust"
	"bigc/node/api"
)

func (s *Server) backup(w http.ResponseWriter, r *http.Request, caller trust.Caller) error {
	c := s.coordinator
	seed, err := c.Seed(r.Context(), caller)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/zip")
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	add := func(name string, write func(io.Writer) error) {
		var entry io.Writer
		if err == nil {
			entry, err = archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
		}
		if err == nil {
			err = write(entry)
		}
	}
	add(api.BackupManifestEntry, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(api.BackupManifest{
			Format: api.BackupFormat, Cluster: c.Credentials.Pin.Cluster(), Taken: time.Now().UTC().Format(time.RFC3339), Version: c.Self.Version,
			Note: "Metadata and the cluster's keys. File contents are not in here.",
		})
	})
	add(api.BackupSeedEntry, func(w io.Writer) error {
		_, err := w.Write(state.Encode(seed))
		return err
	})
	// Jobs name files, and files name nodes. In this order each finds what it names.
	for _, g := range slices.Backward(c.Groups) {
		add(g.Name, func(w io.Writer) error { return g.Backup(r.Context(), w) })
	}
	if err != nil {
		return err
	}
	return archive.Close()
}
