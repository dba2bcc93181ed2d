package webhdfs

import (
	"encoding/hex"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"bigc/consensus/fault"
	"bigc/fs/client"
	"bigc/fs/hdfs"
)

// secondStep marks the request that brings the data. HttpFS marks it the same way.
const secondStep = "data"

// redirect sends the client on to where HDFS would name a DataNode. That is this node
// again, by the name that the client used, as others may not resolve where it is.
func (c *call) redirect() (any, error) {
	asJSON := c.flag("noredirect", false)
	if c.bad != nil {
		return nil, c.bad
	}
	query := maps.Clone(c.values)
	query.Del("noredirect")
	query.Set(secondStep, "true")
	to := url.URL{Scheme: "http", Host: c.http.Host, Path: prefix + c.path, RawQuery: query.Encode()}
	if c.Secure {
		to.Scheme = "https"
	}
	if asJSON {
		return object{"Location": to.String()}, nil
	}
	c.w.Header().Set("Location", to.String())
	c.w.WriteHeader(http.StatusTemporaryRedirect)
	return nil, nil
}

// open answers at once, where HDFS redirects: that saves a round trip, and some clients
// would take an error from the second request for the file's contents.
func open(c *call) (any, error) {
	offset, length, later := c.number("offset", 0, 0), c.number("length", 0, -1), c.flag("noredirect", false)
	if c.bad != nil {
		return nil, c.bad
	}
	file, err := c.fs.Open(c.ctx, c.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if offset > file.Size() {
		return nil, fault.Conflict.Errorf("offset %d is past the end of %s, which has %d bytes", offset, c.path, file.Size())
	}
	if later {
		return c.redirect()
	}
	c.w.Header().Set("Content-Type", "application/octet-stream")
	c.w.Header().Set("Content-Length", strconv.FormatInt(file.Narrow(offset, length), 10))
	if _, err := file.WriteTo(c.w); err != nil {
		return nil, thrown{err, ioException} // and not one that has the client try another NameNode
	}
	return nil, nil
}

func create(c *call) (any, error) {
	flags := c.options("createflag", "CREATE", "OVERWRITE", "SYNC_BLOCK", "LAZY_PERSIST", "NEW_BLOCK", "NO_LOCAL_WRITE",
		"SHOULD_REPLICATE", "IGNORE_CLIENT_LOCALITY", "NO_LOCAL_RACK")
	o := client.CreateOptions{
		Overwrite: c.flag("overwrite", false) || flags["OVERWRITE"], Parents: c.flag("createparent", true), Mode: c.mode(),
		BlockSize: c.number("blocksize", 1, 0), Replication: int(c.number("replication", 1, 0)),
	}
	if !c.flag(secondStep, false) || c.bad != nil {
		return c.redirect()
	}
	if err := c.receive(c.fs.Create(c.ctx, c.path, o)); err != nil {
		return nil, err
	}
	c.w.Header().Set("Location", (&url.URL{Scheme: "webhdfs", Host: c.http.Host, Path: c.path}).String())
	c.w.WriteHeader(http.StatusCreated)
	return nil, nil
}

func appendTo(c *call) (any, error) {
	if c.flag(secondStep, false) {
		return nil, c.receive(c.fs.Append(c.ctx, c.path))
	}
	if _, err := c.fs.Stat(c.ctx, c.path); err != nil {
		return nil, err // Java, which streams the second request, would not hear of it there
	}
	return c.redirect()
}

// receive writes the request's body to a file. A body that breaks off is an error.
func (c *call) receive(file *client.Writer, err error) error {
	if err != nil {
		return as(err, fault.IsDirectory, hdfs.Exception(fault.Exists))
	}
	defer file.Abort()
	if _, err := file.ReadFrom(c.http.Body); err != nil {
		return err
	}
	return file.Close()
}

func getFileChecksum(c *call) (any, error) {
	if c.flag("noredirect", false) || c.bad != nil {
		return c.redirect()
	}
	sum, err := c.fs.Checksum(c.ctx, c.path, false)
	padded := append(sum.Bytes, 0, 0, 0, 0) // HDFS shows all of a buffer of 32
	return object{"FileChecksum": object{"algorithm": sum.Algorithm, "bytes": hex.EncodeToString(padded), "length": len(sum.Bytes)}}, err
}
