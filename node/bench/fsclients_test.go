//go:build bench

package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// goClient is colinmarc/hdfs, which rclone uses.
type goClient struct{ *hdfs.Client }

func (c goClient) mkdir(path string) error      { return c.MkdirAll(path, 0o755) }
func (c goClient) rename(from, to string) error { return c.Rename(from, to) }
func (c goClient) remove(path string) error     { return c.Remove(path) }

func (c goClient) stat(path string) error {
	_, err := c.Stat(path)
	return err
}

func (c goClient) list(path string) (int, error) {
	entries, err := c.ReadDir(path)
	return len(entries), err
}

func (c goClient) write(path string, data io.Reader) error {
	w, err := c.CreateFile(path, 3, 128<<20, 0o644)
	if err != nil {
		return err
	}
	if _, err = io.Copy(w, data); err != nil {
		return err
	}
	// HDFS cannot close a file before a DataNode has reported its last block.
	for err = w.Close(); hdfs.IsErrReplicating(err); err = w.Close() {
		time.Sleep(time.Millisecond)
	}
	return err
}

func (c goClient) read(path string, to io.Writer) error {
	r, err := c.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, r)
	return errors.Join(err, r.Close())
}

// plainHTTP keeps a connection for each client, and follows no redirect of a write.
var plainHTTP = &http.Client{
	Transport: &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
	CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.Method != http.MethodGet {
			return http.ErrUseLastResponse
		}
		return nil
	},
}

// exchange copies the answer to a writer, and returns where it redirects to.
func exchange(method, url string, body io.Reader, to io.Writer) (location string, _ error) {
	req, err := http.NewRequest(method, url, body)
	if err != nil {
		return "", err
	}
	req.Header.Set("Content-Type", "application/octet-stream")
	resp, err := plainHTTP.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		text, _ := io.ReadAll(resp.Body)
		return "", fmt.Errorf("%s %s: %s: %s", method, url, resp.Status, text)
	}
	_, err = io.Copy(to, resp.Body)
	return resp.Header.Get("Location"), err
}

// webClient speaks WebHDFS.
type webClient struct{ addr, user string }

func (c webClient) url(path, op string) string {
	return "http://" + c.addr + "/webhdfs/v1" + path + "?user.name=" + c.user + "&op=" + op
}

func (c webClient) change(method, path, op string) error {
	var answer bytes.Buffer
	_, err := exchange(method, c.url(path, op), nil, &answer)
	if err == nil && !bytes.Contains(answer.Bytes(), []byte("true")) {
		return fmt.Errorf("%s: %s", op, &answer)
	}
	return err
}

func (c webClient) mkdir(path string) error  { return c.change(http.MethodPut, path, "MKDIRS") }
func (c webClient) remove(path string) error { return c.change(http.MethodDelete, path, "DELETE") }

func (c webClient) rename(from, to string) error {
	return c.change(http.MethodPut, from, "RENAME&destination="+to)
}

func (c webClient) stat(path string) error {
	_, err := exchange(http.MethodGet, c.url(path, "GETFILESTATUS"), nil, io.Discard)
	return err
}

func (c webClient) list(path string) (int, error) {
	var answer bytes.Buffer
	var listing struct {
		FileStatuses struct{ FileStatus []struct{} }
	}
	if _, err := exchange(http.MethodGet, c.url(path, "LISTSTATUS"), nil, &answer); err != nil {
		return 0, err
	}
	err := json.Unmarshal(answer.Bytes(), &listing)
	return len(listing.FileStatuses.FileStatus), err
}

func (c webClient) write(path string, data io.Reader) error {
	location, err := exchange(http.MethodPut, c.url(path, "CREATE"), nil, io.Discard)
	if err == nil {
		_, err = exchange(http.MethodPut, location, data, io.Discard)
	}
	return err
}

func (c webClient) read(path string, to io.Writer) error {
	_, err := exchange(http.MethodGet, c.url(path, "OPEN"), nil, to)
	return err
}

// filerClient writes and reads through SeaweedFS's filer, which makes directories itself.
type filerClient struct {
	fileClient // no other call is measured
	addr       string
}

func (filerClient) mkdir(string) error { return nil }

func (c filerClient) write(path string, data io.Reader) error {
	_, err := exchange(http.MethodPut, "http://"+c.addr+path, data, io.Discard)
	return err
}

func (c filerClient) read(path string, to io.Writer) error {
	_, err := exchange(http.MethodGet, "http://"+c.addr+path, nil, to)
	return err
}
