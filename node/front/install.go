package front

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"bigc/consensus/fault"
	"bigc/node/api"
)

const (
	// build names this binary's archive, and the directory in it, as `make release` does.
	build = "bigc-" + runtime.GOOS + "-" + runtime.GOARCH
	// originLine is where the installer learns which node it came from.
	originLine = "origin='%s' origin_key='%s'"
	// MaxDownloads is how many hosts are sent the binary at once. Others wait, since any
	// host may ask, and each download holds a compressor and a full socket buffer.
	MaxDownloads = 8
)

// ServeInstaller makes this node look like a release that has one archive, to any host.
func (s *Server) ServeInstaller(script string) {
	s.HandleOpen("GET "+api.InstallerPath, func(w http.ResponseWriter, _ *http.Request) error {
		from := s.origin()
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, err := io.WriteString(w, strings.Replace(script, fmt.Sprintf(originLine, "", ""), fmt.Sprintf(originLine, from.Addr, from.Pin()), 1))
		return err
	})
	checksum := sync.OnceValues(func() ([]byte, error) {
		hash := sha256.New()
		err := writeArchive(hash)
		return hash.Sum(nil), err
	})
	s.HandleOpen("GET /SHA256SUMS", func(w http.ResponseWriter, _ *http.Request) error {
		sum, err := checksum()
		if err == nil {
			_, err = fmt.Fprintf(w, "%x  %s.tar.gz\n", sum, build)
		}
		return err
	})
	downloads := semaphore.NewWeighted(MaxDownloads)
	s.HandleOpen("GET /"+build+".tar.gz", func(w http.ResponseWriter, r *http.Request) error {
		if err := downloads.Acquire(r.Context(), 1); err != nil {
			return err
		}
		defer downloads.Release(1)
		w.Header().Set("Content-Type", "application/gzip")
		return writeArchive(w)
	})
}

// origin pins the node's key and not its certificate, which is renewed.
func (s *Server) origin() api.Origin {
	key := sha256.Sum256(s.coordinator.Credentials.Certificate().RawSubjectPublicKeyInfo)
	return api.Origin{Addr: s.coordinator.Self.Node.Addr(api.Port), KeyHash: key[:]}
}

// writeArchive writes the same bytes every time. It does not compress, so a
// stranger's download costs the node no more than a copy.
func writeArchive(w io.Writer) error {
	binary, err := os.Open("/proc/self/exe") // what runs, even after an upgrade has replaced the file
	if err != nil {
		return fault.Internal.Errorf("read this node's binary: %v", err)
	}
	defer binary.Close()
	info, err := binary.Stat()
	if err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(w, gzip.NoCompression) // the level is valid
	archive := tar.NewWriter(packed)
	if err := archive.WriteHeader(&tar.Header{Name: build + "/bigc", Mode: 0o755, Size: info.Size(), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, binary)
	return errors.Join(err, archive.Close(), packed.Close())
}
