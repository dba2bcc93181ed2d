package front

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"bigc/consensus/fault"
	"bigc/consensus/trust"
	files "bigc/fs/client"
	"bigc/fs/namespace"
	"bigc/node/api"
)

func serveContents(s *Server) {
	for method, h := range map[string]func(http.ResponseWriter, *http.Request, *files.FS) error{"GET ": get, "PUT ": put, "POST ": appendTo} {
		s.HandleStream(method+api.FSData, func(w http.ResponseWriter, r *http.Request, caller trust.Caller) error {
			return h(w, r, s.files.As(caller))
		})
	}
	handleBatch(s, api.FSStore, store)
	handleBatch(s, api.FSLoad, load)
}

func createOptions(to api.FSPut) files.CreateOptions {
	return files.CreateOptions{
		Parents: true, Overwrite: to.Overwrite, BlockSize: to.BlockSize, Replication: to.Replication,
		Mode: (*namespace.Mode)(to.Mode), Modified: to.Modified,
	}
}

func put(w http.ResponseWriter, r *http.Request, fs *files.FS) error {
	return receive(w, r, (*files.Writer).ReadFrom, func(to api.FSPut) (*files.Writer, error) {
		return fs.Create(r.Context(), to.Path, createOptions(to))
	})
}

func appendTo(w http.ResponseWriter, r *http.Request, fs *files.FS) error {
	relay := func(file *files.Writer, body io.Reader) (int64, error) { return file.Relay(api.Verified(body)) }
	return receive(w, r, relay, func(to api.FSPut) (*files.Writer, error) {
		file, err := fs.Append(r.Context(), to.Path)
		if errors.Is(err, fault.NotFound) {
			return fs.Create(r.Context(), to.Path, files.CreateOptions{Parents: true, Visible: true})
		}
		return file, err
	})
}

func receive(w http.ResponseWriter, r *http.Request, fill func(*files.Writer, io.Reader) (int64, error), open func(api.FSPut) (*files.Writer, error)) error {
	// Otherwise net/http would hold a refusal back until more of the body had come.
	w.Header().Set("Connection", "close")
	to, err := api.ParsePut(r.URL.Query())
	if err != nil {
		return err
	}
	file, err := open(to)
	if err != nil {
		return err
	}
	defer file.Abort()
	sum := api.NewChecksum()
	if _, err := fill(file, io.TeeReader(r.Body, sum)); err != nil {
		return err
	}
	if err := sum.Verify(r.Trailer); err != nil {
		return err
	}
	w.Header().Del("Connection")
	return file.Close()
}

func get(w http.ResponseWriter, r *http.Request, fs *files.FS) error {
	query := r.URL.Query()
	offset, badOffset := strconv.ParseUint(cmp.Or(query.Get("offset"), "0"), 10, 63)
	length, badLength := strconv.ParseInt(cmp.Or(query.Get("length"), "-1"), 10, 64)
	if err := errors.Join(badOffset, badLength); err != nil {
		return fault.Invalid.Errorf("read the request: %v", err)
	}
	file, err := fs.Open(r.Context(), query.Get("path"))
	if err != nil {
		return err
	}
	defer file.Close()
	file.Narrow(int64(offset), length)
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set(api.SizeHeader, strconv.FormatInt(file.Size(), 10))
	w.Header().Set(api.FileHeader, strconv.FormatUint(uint64(file.Info().ID), 10))
	w.Header().Set("Trailer", api.ChecksumTrailer+", "+api.ErrorTrailer)
	defer clientOf(r).cork()()
	sum := api.NewChecksum()
	n, err := file.WriteTo(io.MultiWriter(sum, w))
	switch {
	case err == nil:
		w.Header().Set(api.ChecksumTrailer, sum.String())
	case n == 0 || !strings.Contains(r.Header.Get("TE"), "trailers"):
		return err // which cuts the connection, or curl would take the part for the whole
	default:
		text, _ := json.Marshal(fault.Flatten(err))
		w.Header().Set(api.ErrorTrailer, url.QueryEscape(string(text)))
	}
	return nil
}

func handleBatch[Req, Resp any](s *Server, b api.Batch[Req, Resp], h func(context.Context, *files.FS, []Req) ([]Resp, error)) {
	s.HandleStream("POST "+string(b), func(w http.ResponseWriter, r *http.Request, caller trust.Caller) error {
		items, err := api.DecodeBatch[Req](r.Body, r.ContentLength)
		if err != nil {
			return err
		}
		results, err := h(r.Context(), s.files.As(caller), items)
		if err != nil {
			return err
		}
		body, err := api.EncodeBatch(results)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/cbor")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		_, err = w.Write(body)
		return err
	})
}

func store(ctx context.Context, fs *files.FS, puts []api.SmallPut) ([]*fault.Error, error) {
	batch := make([]files.Small, len(puts))
	for i, p := range puts {
		if err := p.Verify(p.Path); err != nil {
			return nil, err
		}
		batch[i] = files.Small{Path: p.Path, Options: createOptions(p.FSPut), Data: p.Data}
	}
	err := fs.Store(ctx, batch)
	failures := make([]*fault.Error, len(batch))
	for i, file := range batch {
		failures[i] = fault.Flatten(file.Err)
	}
	return failures, err
}

func load(ctx context.Context, fs *files.FS, paths []string) ([]api.SmallFile, error) {
	batch, err := fs.Load(ctx, paths)
	loaded := make([]api.SmallFile, len(batch))
	for i, file := range batch {
		loaded[i] = api.SmallFile{Contents: api.NewContents(file.Data), Skipped: file.Skipped, Err: fault.Flatten(file.Err)}
	}
	return loaded, err
}
