// Package webhdfs serves HDFS's REST protocol. It translates to fs/client and holds no
// rule of its own. Whoever accepts the request must name its caller.
package webhdfs

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"bigc/consensus/fault"
	"bigc/consensus/peer"
	"bigc/consensus/trust"
	"bigc/fs/client"
	"bigc/fs/hdfs"
)

// Port is where every node serves WebHDFS, in clear and over TLS.
const Port = hdfs.WebPort

const prefix = "/webhdfs/v1"

// Server answers WebHDFS requests.
type Server struct {
	Client *client.Client
	Book   *peer.Book
}

// Request is an HTTP request that has been read as WebHDFS.
type Request struct {
	http *http.Request
	// Secure is set by the caller if it came over TLS, so that redirects do too.
	Secure bool
	path   string
	params
}

// Parse reads a request's path and parameters.
func Parse(r *http.Request) (*Request, error) {
	path, ok := strings.CutPrefix(r.URL.Path, prefix)
	if !ok || path != "" && path[0] != '/' {
		return nil, thrown{fault.NotFound.Errorf("this port serves only WebHDFS, as in %s/?op=LISTSTATUS", prefix), notFound}
	}
	// Clients resolve these themselves, so one that arrives was meant as a name.
	if strings.Contains(path+"/", "/../") || strings.Contains(path+"/", "/./") {
		return nil, thrown{fault.Invalid.Errorf("%.200q: a name may not be . or ..", path), "org.apache.hadoop.fs.InvalidPathException"}
	}
	params, err := parseParams(r.URL.RawQuery)
	return &Request{http: r, path: "/" + strings.TrimPrefix(path, "/"), params: params}, err
}

// Claims returns who the request says it is from, and whom it would act for. Either may be empty.
func (r *Request) Claims() (user, doas string) { return r.text("user.name"), r.text("doas") }

// call is one request on its way through an operation.
type call struct {
	*Request
	*Server
	ctx  context.Context
	w    http.ResponseWriter
	fs   *client.FS
	user string
}

// An operation returns what to answer with as JSON, or nil if there is no more to say.
type operation func(*call) (any, error)

// object is the JSON object that nearly every answer is wrapped in.
type object = map[string]any

var operations = map[string]operation{
	"GET OPEN":                  open,
	"GET GETFILESTATUS":         getFileStatus,
	"GET GETFILELINKSTATUS":     getFileStatus,
	"GET LISTSTATUS":            listStatus,
	"GET LISTSTATUS_BATCH":      listStatusBatch,
	"GET GETCONTENTSUMMARY":     getContentSummary,
	"GET GETQUOTAUSAGE":         getQuotaUsage,
	"GET GETFILECHECKSUM":       getFileChecksum,
	"GET GETFILEBLOCKLOCATIONS": getFileBlockLocations,
	"GET GET_BLOCK_LOCATIONS":   getLocatedBlocks,
	"GET GETHOMEDIRECTORY":      getHomeDirectory,
	"GET GETTRASHROOT":          getTrashRoot,
	"GET GETSERVERDEFAULTS":     getServerDefaults,
	"GET GETSTATUS":             getStatus,
	"GET GETDELEGATIONTOKEN":    getDelegationToken,
	"GET CHECKACCESS":           checkAccess,
	"GET GETXATTRS":             getXAttrs,
	"GET LISTXATTRS":            listXAttrs,
	"PUT CREATE":                create,
	"PUT MKDIRS":                mkdirs,
	"PUT RENAME":                rename,
	"PUT SETREPLICATION":        setReplication,
	"PUT SETOWNER":              setOwner,
	"PUT SETPERMISSION":         setPermission,
	"PUT SETTIMES":              setTimes,
	"PUT SETQUOTA":              setQuota,
	"PUT SETXATTR":              setXAttr,
	"PUT REMOVEXATTR":           removeXAttr,
	"POST APPEND":               appendTo,
	"POST CONCAT":               concat,
	"POST TRUNCATE":             truncate,
	"DELETE DELETE":             remove,
}

// absent has the features that bigc lacks, each under a word that only its operations have.
var absent = []struct{ word, feature string }{
	{"SNAPSHOT", "snapshots"}, {"ACL", "POSIX ACLs"}, {"ECPOLIC", "erasure coding"}, {"ECCODEC", "erasure coding"},
	{"STORAGE", "storage policies"}, {"LINK", "symbolic links"}, {"DELEGATIONTOKEN", "delegation tokens"},
	{"TRASHROOTS", "list of trash roots, as each user's only one is in GETTRASHROOT"},
}

// Serve answers a request. If it returns an error before it has begun to, that is for
// Refuse. After that the connection must be cut, so that a part cannot pass for the whole.
func (s *Server) Serve(w http.ResponseWriter, r *Request, caller trust.Caller) error {
	name := strings.ToUpper(r.text("op"))
	op := operations[r.http.Method+" "+name]
	if op == nil {
		for _, a := range absent {
			if strings.Contains(name, a.word) {
				return fault.Unsupported.Errorf("%.40s is not supported: bigc has no %s", name, a.feature)
			}
		}
		return invalid("op", "there is no %.10s operation %.40q", r.http.Method, name)
	}
	answer, err := op(&call{Request: r, Server: s, ctx: r.http.Context(), w: w, fs: s.Client.As(caller), user: caller.User})
	if err != nil || answer == nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(answer)
}

const (
	illegalArgument = "java.lang.IllegalArgumentException"
	ioException     = "java.io.IOException"
	notFound        = "java.io.FileNotFoundException"
)

// thrown is an error for which WebHDFS departs from HDFS's table of exceptions.
type thrown struct {
	error
	class string
}

// as gives err another class if it is of this kind.
func as(err error, kind fault.Kind, class string) error {
	if errors.Is(err, kind) {
		return thrown{err, class}
	}
	return err
}

// Refuse answers with the exception that HDFS would have thrown.
func Refuse(w http.ResponseWriter, err error) {
	class, message, status := hdfs.Exception(err), hdfs.Message(err), http.StatusForbidden
	if t, ok := errors.AsType[thrown](err); ok {
		class = t.class
	}
	name := class[strings.LastIndexAny(class, ".$")+1:]
	switch name {
	case "FileNotFoundException":
		status = http.StatusNotFound
	case "IllegalArgumentException", "HadoopIllegalArgumentException", "InvalidPathException", "UnsupportedOperationException":
		status = http.StatusBadRequest
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"RemoteException": object{"exception": name, "javaClassName": class, "message": message}})
}
