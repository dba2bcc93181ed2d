//go:build interop

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"bigc/node/e2e/apachehdfs"
)

func TestInteropWebHDFSClients(t *testing.T) {
	n := Start(t, 3).Any()
	run := func(t *testing.T, name string, args ...string) string {
		t.Helper()
		r := Capture(t, exec.CommandContext(t.Context(), name, args...))
		if r.Status != 0 {
			t.Fatalf("%s %q exited with %d:\n%s%s", name, args, r.Status, r.Stdout, r.Stderr)
		}
		return r.Stdout
	}
	for _, script := range []string{"with_fsspec.py", "with_python_hdfs.py"} {
		t.Run(script, func(t *testing.T) {
			run(t, os.Getenv("INTEROP_PYTHON"), filepath.Join(Root(), "testdata", "webhdfs", script), webAddr(n))
		})
	}
	t.Run("curl", func(t *testing.T) {
		data := string(fileNoise(3 << 20))
		local, url := fileTree{"f": data}.write(t)+"/f", "http://"+webAddr(n)+"/webhdfs/v1/curl/a%20b%25+%23%E6%95%B0?op="
		run(t, "curl", "-fsSL", "-T", local, url+"CREATE")
		run(t, "curl", "-fsSL", "-X", "POST", "-T", local, url+"APPEND")
		if run(t, "curl", "-fsSL", url+"OPEN") != data+data || n.Run("fs", "cat", "/curl/a b%+#数") != data+data {
			t.Fatal("the file came back changed")
		}
	})
}

// webScript is put to both servers. A line is a method, a path, a query, and how many bytes to send.
const webScript = `PUT /w/d op=MKDIRS&permission=750
PUT /w/d op=mkdirs
PUT /w/f op=CREATE&blocksize=1048576&replication=1&permission=640 2600000
PUT /w/small op=CREATE&replication=1 700
PUT /w/empty op=CREATE&replication=1
PUT /w/f op=CREATE
PUT /w/d op=CREATE&overwrite=true
PUT /w/f op=MKDIRS
PUT /w/f/below op=MKDIRS
PUT /w/absent/f op=CREATE&createparent=false
POST /w/small op=APPEND 300
POST /w/absent op=APPEND 1
POST /w/d op=APPEND 1
GET /w/f op=GETFILESTATUS
GET /w/d op=GETFILESTATUS
GET /w/absent op=GETFILESTATUS
GET /w/f/below op=GETFILESTATUS
GET /w op=LISTSTATUS
GET /w/f op=LISTSTATUS
GET /w/d op=LISTSTATUS
GET /w/absent op=LISTSTATUS
GET /w op=LISTSTATUS_BATCH&startafter=empty
GET /w/f op=OPEN&offset=1048570&length=12
GET /w/small op=OPEN&offset=990&length=100
GET /w/empty op=OPEN
GET /w/small op=OPEN&offset=1001
GET /w/small op=OPEN&offset=-1
GET /w/d op=OPEN
GET /w/absent op=OPEN
GET /w/f op=GETFILECHECKSUM
GET /w/small op=GETFILECHECKSUM
GET /w/empty op=GETFILECHECKSUM
GET /w/d op=GETFILECHECKSUM
GET /w/f op=GETFILEBLOCKLOCATIONS&offset=1048576&length=2000000
PUT /w op=SETQUOTA&namespacequota=100&storagespacequota=9000000000
GET /w op=GETCONTENTSUMMARY
GET /w/f op=GETCONTENTSUMMARY
GET /w op=GETQUOTAUSAGE
GET / op=GETHOMEDIRECTORY
GET /w op=GETTRASHROOT
GET / op=GETSERVERDEFAULTS
PUT /w/f op=SETXATTR&xattr.name=user.a&xattr.value=0x00ff&flag=CREATE
PUT /w/f op=SETXATTR&xattr.name=user.a&xattr.value=b&flag=CREATE
PUT /w/f op=SETXATTR&xattr.name=user.b&xattr.value=b&flag=REPLACE
GET /w/f op=GETXATTRS&encoding=base64
PUT /w/f op=SETXATTR&xattr.name=user.a&xattr.value=%22text%22&flag=REPLACE
GET /w/f op=GETXATTRS&xattr.name=user.a&encoding=text
GET /w/f op=GETXATTRS&xattr.name=user.b&encoding=text
GET /w/f op=LISTXATTRS
PUT /w/f op=REMOVEXATTR&xattr.name=user.a
PUT /w/f op=REMOVEXATTR&xattr.name=user.a
PUT /w/f op=SETOWNER&owner=alice&group=staff
PUT /w/f op=SETOWNER
PUT /w/f op=SETPERMISSION&permission=600
PUT /w/f op=SETPERMISSION&permission=9
PUT /w/f op=SETTIMES&modificationtime=1000000&accesstime=2000000
PUT /w/f op=SETREPLICATION&replication=2
PUT /w/d op=SETREPLICATION&replication=2
PUT /w/absent op=SETREPLICATION&replication=2
GET /w/f op=GETFILESTATUS
GET /w/f op=CHECKACCESS&fsaction=rw-&user.name=alice
GET /w/f op=CHECKACCESS&fsaction=r--&user.name=bob
GET /w/f op=OPEN&user.name=bob
POST /w/f op=TRUNCATE&newlength=1048576
POST /w/f op=TRUNCATE&newlength=2000000
PUT /w/more op=CREATE&replication=1 5
POST /w/small op=CONCAT&sources=/w/more
GET /w/small op=OPEN&offset=995
PUT /w/small op=RENAME&destination=/w/d
PUT /w/absent op=RENAME&destination=/w/x
PUT /w/empty op=RENAME&destination=/w/f
PUT /w/empty op=RENAME&destination=/w/f&renameoptions=NONE
PUT /w/empty op=RENAME&destination=/w/f&renameoptions=OVERWRITE
DELETE /w/d op=DELETE
DELETE /w/d op=DELETE&recursive=true
DELETE /w/d op=DELETE
DELETE / op=DELETE&recursive=true
GET /w op=NONSENSE
GET /w op=LISTSTATUS`

// unlike are the fields that differ between any two clusters, or by choice.
var unlike = strings.Fields("message fileId accessTime modificationTime group hosts names topologyPaths trashInterval")

func webEssence(answer string) string {
	var value any
	if json.Unmarshal([]byte(answer), &value) != nil {
		return fmt.Sprintf("%q", answer)
	}
	var blank func(any)
	blank = func(value any) {
		switch v := value.(type) {
		case []any:
			for _, item := range v {
				blank(item)
			}
		case map[string]any:
			for _, name := range unlike {
				if _, ok := v[name]; ok {
					v[name] = "-"
				}
			}
			for _, item := range v {
				blank(item)
			}
		}
	}
	blank(value)
	text, _ := json.Marshal(value)
	return string(text)
}

func TestInteropWebHDFSAnswersAsHDFSDoes(t *testing.T) {
	ours := webDoorAt(t, webAddr(Start(t, 1).Any()))
	theirs := webDoorAt(t, apachehdfs.Start(t, apachehdfs.Config{DataNodes: 1}).HTTP)
	me, err := user.Current()
	Check(t, err)
	for line := range strings.Lines(webScript) {
		var method, path, query string
		var size int
		_, _ = fmt.Sscan(line, &method, &path, &query, &size) // most lines have no size
		if !strings.Contains(query, "user.name") {
			query += "&user.name=" + me.Username
		}
		wantStatus, want := theirs.call(method, path, query, fileNoise(size))
		gotStatus, got := ours.call(method, path, query, fileNoise(size))
		if gotStatus != wantStatus || webEssence(got) != webEssence(want) {
			t.Errorf("%s\nbigc: %d %.900s\nHDFS: %d %.900s", strings.TrimSpace(line), gotStatus, got, wantStatus, want)
		}
	}
}
