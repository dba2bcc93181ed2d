package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"bigc/node/api"
)

// awkwardNames mean something to a URL, a pattern, a shell or a terminal.
var awkwardNames = []string{"a b", "100%", "50%20x", "a+b", "#1", "数据", "a?b=c&d;e", "[x]", "*", "{a,b}", `back\slash`, "-rf", "\x1b[2J", "\u009b2J", "line\nbreak"}

// fileTree maps relative paths to contents. Those of directories end in a slash.
type fileTree map[string]string

func (tree fileTree) write(t *testing.T) (dir string) {
	dir = filepath.Join(t.TempDir(), "tree")
	for name, data := range tree {
		Check(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755))
		if !strings.HasSuffix(name, "/") {
			Check(t, os.WriteFile(dir+"/"+name, []byte(data), 0o644))
		}
	}
	return dir
}

func (tree fileTree) expect(t *testing.T, dir string) {
	t.Helper()
	got := fileTree{}
	Check(t, filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, path)
		if entries, _ := os.ReadDir(path); err == nil && e.IsDir() && len(entries) == 0 && name != "." {
			got[name+"/"] = ""
		} else if err == nil && !e.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			got[name] = string(data)
		}
		return err
	}))
	if !maps.Equal(got, tree) {
		t.Fatalf("%s holds %.20q, want %.20q", dir, got, tree)
	}
}

// fileShell runs `bigc fs` at one node.
type fileShell struct {
	*testing.T
	node *Node
}

func (s fileShell) try(args ...string) Result {
	return Capture(s, s.node.Command(append([]string{"fs"}, args...)...))
}

func (s fileShell) run(args ...string) string {
	s.Helper()
	r := s.try(args...)
	if r.Status != 0 {
		s.Fatalf("bigc fs %q exited with %d: %s", args, r.Status, r.Stderr)
	}
	return r.Stdout
}

func (s fileShell) expect(want string, args ...string) {
	s.Helper()
	if got := s.run(args...); got != want {
		s.Fatalf("bigc fs %q printed %.200q, want %.200q", args, got, want)
	}
}

func (s fileShell) stat(path string) api.FileInfo {
	s.Helper()
	return JSON[[]api.FileInfo](s, s.run("stat", "--json", path))[0]
}

func (s fileShell) put(path, data string, flags ...string) {
	s.Helper()
	s.run(append([]string{"put", fileTree{"f": data}.write(s.T) + "/f", path}, flags...)...)
}

func TestFileShell(t *testing.T) {
	t.Parallel()
	n := Start(t, 1).Any()
	for name, scenario := range map[string]func(fileShell){
		"trees": copyTrees, "links": copyLinks, "modes": copyModes, "patterns": matchPatterns, "trash": useTrash,
		"excerpts": readExcerpts, "follow": followAppends, "attributes": setAttributes, "quotas": meetQuotas,
		"replacing": replaceFiles, "hangup": hangUpOnGet,
	} {
		t.Run(name, func(t *testing.T) { scenario(fileShell{t, n}) })
	}
}

func copyTrees(s fileShell) {
	tree := fileTree{"empty": "", "hollow/": "", "deep/er/large": string(fileNoise(300_000)), ".hidden": "h"}
	for i := range 600 {
		tree[fmt.Sprint("many/", i)] = fmt.Sprint(i)
	}
	for _, name := range awkwardNames {
		tree["odd/"+name+"/"+name] = name
	}
	local, back := tree.write(s.T), s.TempDir()
	WantRefusal(s, s.try("put", local, "/trees"), "-r")
	s.run("put", "-r", local, "/trees")
	s.run("cp", "-r", "/trees", "/trees/copy")
	s.run("get", "-r", "/trees/copy", back)
	tree.expect(s.T, back+"/copy")
	for _, name := range awkwardNames {
		s.expect(name, "cat", "/trees/odd/"+name+"/"+name)
	}
	if out := s.run("find", "/trees/odd") + s.run("du", "--json", "/trees/odd") + s.try("get", "-r", "/trees/copy", back).Stderr; strings.ContainsAny(out, "\x1b\u009b") {
		s.Fatal("a name reached the terminal as an escape")
	}

	Check(s, errors.Join(os.WriteFile(local+"/empty", []byte("new"), 0o644), os.WriteFile(local+"/added", []byte("a"), 0o644)))
	s.run("put", "-rn", local+"/.", "/trees")
	s.expect("a", "cat", "/trees/empty", "/trees/added")
	s.run("put", "-rf", local+"/.", "/trees")
	s.expect("newa", "cat", "/trees/empty", "/trees/added")
}

func copyLinks(s fileShell) {
	local, outside := fileTree{"file": "f", "a:b/lost": ""}.write(s.T), s.TempDir()
	Check(s, errors.Join(os.Symlink("file", local+"/link"), os.Symlink(".", local+"/loop"), syscall.Mkfifo(local+"/pipe", 0o600)))
	r := s.try("put", "-r", local, "/links/plain")
	if r.Status != 1 || strings.Count(r.Stderr, "\n") != 4 || !strings.Contains(r.Stderr, "-L") {
		s.Fatalf("got %+v, want a line for each link, the pipe and the name with a colon", r)
	}
	s.expect("/links/plain/file\n", "find", "/links/plain", "--type=f")
	s.try("put", "-rL", local, "/links/followed")
	s.expect("/links/followed/file\n/links/followed/link\n", "find", "/links/followed", "--type=f")

	back := s.TempDir()
	Check(s, errors.Join(os.Symlink(outside, back+"/plain"), os.Symlink(outside+"/victim", back+"/file")))
	WantRefusal(s, s.try("get", "-rf", "/links/plain", back), "plain")
	WantRefusal(s, s.try("get", "-f", "/links/plain/file", back), "not a regular file")
	fileTree{}.expect(s.T, outside)
}

func copyModes(s fileShell) {
	local, back, then := fileTree{"d/secret": "s"}.write(s.T), s.TempDir(), time.Unix(1e9, 0)
	Check(s, errors.Join(os.Chmod(local+"/d/secret", 0o600), os.Chtimes(local+"/d/secret", then, then), os.Chmod(local+"/d", 0o700), os.Chtimes(local+"/d", then, then)))
	s.run("put", "-rp", local, "/modes")
	s.run("cp", "-r", "/modes/d", "/modes/copy")
	s.run("get", "-rp", "/modes/d", back)
	s.run("get", "-r", "/modes/copy", back)
	for name, want := range map[string]fs.FileMode{"d": 0o700, "d/secret": 0o600, "copy": 0o700, "copy/secret": 0o600} {
		info, err := os.Stat(back + "/" + name)
		if Check(s, err); info.Mode().Perm() != want || info.ModTime().Equal(then) != strings.HasPrefix(name, "d") {
			s.Errorf("%s has mode %v and time %v", name, info.Mode(), info.ModTime())
		}
	}
}

func replaceFiles(s fileShell) {
	local := fileTree{"a/x": "first", "x": "second"}.write(s.T)
	WantRefusal(s, s.try("put", "-rf", local+"/a/.", local+"/x", "/replace"), "same name")
	WantRefusal(s, s.try("append", local+"/x", "/replace/"), "directory")
	WantRefusal(s, s.try("touch", "/replace/"), "not found")
	s.put("/replace/x", "third")
	if r := s.try("mv", "-f", "/replace/x", "/replace"); r.Status != 1 || strings.Contains(r.Stderr, "-f") {
		s.Errorf("a move onto itself gave %+v", r)
	}

	owner := [2]int{os.Getuid(), os.Getgid()}
	if owner[0] == 0 {
		owner = [2]int{1234, 5678}
	}
	Check(s, errors.Join(os.Chown(local+"/x", owner[0], owner[1]), os.Chmod(local+"/x", 0o640)))
	s.run("get", "-f", "/replace/x", local)
	var now syscall.Stat_t
	if Check(s, syscall.Stat(local+"/x", &now)); now.Size != 5 || now.Mode&0o777 != 0o640 || [2]int{int(now.Uid), int(now.Gid)} != owner {
		s.Errorf("the replacement is %+v, want it to belong to %v", now, owner)
	}
}

func hangUpOnGet(s fileShell) {
	s.put("/hangup", strings.Repeat("x", 2<<20), "--block-size=16K")
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT} {
		dir := s.TempDir()
		get := s.node.Command("fs", "get", "/hangup", dir)
		Check(s, get.Start())
		var left []os.DirEntry
		for deadline := time.Now().Add(time.Minute); len(left) == 0 && time.Now().Before(deadline); {
			left, _ = os.ReadDir(dir)
		}
		_ = get.Process.Signal(signal) // it may have finished
		_ = get.Wait()
		if left, _ = os.ReadDir(dir); len(left) > 0 {
			fileTree{"hangup": strings.Repeat("x", 2<<20)}.expect(s.T, dir)
		}
	}
}

func matchPatterns(s fileShell) {
	s.run("put", "-r", fileTree{"a/1": "a1", "a/2": "a2", "b/1": "b1", "b/.dot": ".", "c": "c", "[c]": "literal"}.write(s.T), "/glob")
	for pattern, want := range map[string]string{"*/1": "a1b1", "{a,b}/?": "a1a2b1", "b/*": "b1", "b/.*": ".", "[c]": "literal", "[c-d]": "c", `\[*`: "literal"} {
		s.expect(want, "cat", "/glob/"+pattern)
	}
	WantRefusal(s, s.try("cat", "/glob/z*"), "nothing matches")
	WantRefusal(s, s.try("mv", "-f", "/glob/*/1", "/glob"), "same name")
	s.run("rm", "-f", "/glob/z*", "/glob/[c]", "/glob/[c]") // the second is that name too, and not c
	WantRefusal(s, s.try("rm", "--literal", "/glob/[c]"), "not found")
	s.expect("c", "cat", "/glob/[c]")
}

func useTrash(s fileShell) {
	s.put("/junk/a", "a")
	s.put("/junk/b", "b")
	r := s.try("rm", "/junk/a")
	_, where, _ := strings.Cut(strings.TrimSpace(r.Stderr), "trash: ")
	if !strings.Contains(s.run("trash", "ls"), where) || !strings.HasSuffix(where, "/.Trash/Current/junk/a") {
		s.Fatalf("rm said %q", r.Stderr)
	}
	s.run("mv", where, "/junk")
	s.expect("a", "cat", "/junk/a")
	s.run("rm", "--skip-trash", "/junk/a")
	WantRefusal(s, s.try("cat", where), "not found")
	s.run("rm", "-r", "/junk")
	s.run("trash", "empty")
	s.expect("", "trash", "ls")
}

func readExcerpts(s fileShell) {
	long := strings.Repeat("x", 70_000) + "\n"
	for i, text := range []string{"", "\n", "a", "a\nb", "a\n\nb\n", long + long + "c\n" + long} {
		path, lines := fmt.Sprint("/excerpts/", i), strings.SplitAfter(text, "\n")
		if lines[len(lines)-1] == "" {
			lines = lines[:len(lines)-1]
		}
		s.put(path, text, "--block-size=32K")
		for _, n := range []int{0, 1, 3} {
			s.expect(strings.Join(lines[:min(n, len(lines))], ""), "head", "-n", fmt.Sprint(n), path)
			s.expect(strings.Join(lines[max(0, len(lines)-n):], ""), "tail", "-n", fmt.Sprint(n), path)
		}
		s.expect(text[:min(2, len(text))], "head", "-c2", path)
		s.expect(text[max(0, len(text)-2):], "tail", "-c2", path)
	}
}

func followAppends(s fileShell) {
	s.put("/follow", "old\nlast\n")
	tail, writer := s.node.Command("fs", "tail", "-fn1", "/follow", "/missing"), s.node.Command("fs", "append", "-", "/follow")
	out, errOut := tail.StdoutPipe()
	in, errIn := writer.StdinPipe()
	Check(s, errors.Join(errOut, errIn, tail.Start(), writer.Start()))
	lines := bufio.NewReader(out)
	expect := func(want string) {
		s.Helper()
		if got, err := lines.ReadString('\n'); got != want {
			s.Fatalf("tail printed %q, want %q: %v", got, want, err)
		}
	}
	for _, line := range []string{"==> /follow <==\n", "last\n"} {
		expect(line)
	}
	for _, line := range []string{"one\n", "two\n"} {
		_, err := io.WriteString(in, line)
		Check(s, err)
		expect(line)
	}
	if info := s.stat("/follow"); !info.Open || info.Size != 17 {
		s.Fatalf("stat says %+v", info)
	}
	Check(s, errors.Join(in.Close(), writer.Wait()))
	s.run("truncate", "-s4", "/follow")
	expect("old\n")
	s.put("/follow", "a longer replacement\n", "-f")
	expect("a longer replacement\n")
	Check(s, tail.Process.Kill())
	_ = tail.Wait()
}

func setAttributes(s fileShell) {
	s.put("/attr/d/f", "contents")
	s.run("touch", "-d2001-02-03T04:05:06Z", "/attr/new", "/attr/d/f")
	s.run("chmod", "-R", "go=,g+rX", "/attr")
	s.run("setrep", "2", "/attr")
	if f, d := s.stat("/attr/d/f"), s.stat("/attr/d"); f.Mode != 0o640 || d.Mode != 0o750 || f.Replication != 2 || f.Modified.Year() != 2001 || f.Size != 8 {
		s.Fatalf("got %+v in %+v", f, d)
	}
	s.expect("/attr/d/f\n/attr/new\n", "find", "/attr", "--older=24h")
	s.run("xattr", "set", "/attr/d", "user.note", "\xff\n")
	s.expect("\xff\n", "xattr", "get", "/attr/d", "user.note")
	s.run("xattr", "rm", "/attr/d", "user.note")
	s.expect("[]\n", "xattr", "ls", "--json", "/attr/d")
	crc := crc32.Checksum([]byte("contents"), crc32.MakeTable(crc32.Castagnoli))
	s.expect(fmt.Sprintf("/attr/d/f  COMPOSITE-CRC32C  %08x\n", crc), "checksum", "--composite", "/attr/d/f")
	s.expect("8 B  16 B  /attr\n", "du", "-sh", "/attr")
	if space := JSON[api.Space](s, s.run("df", "--json")); len(space.Nodes) != 1 || space.Free == 0 || space.Free > space.Capacity {
		s.Fatalf("df says %+v", space)
	}
}

func meetQuotas(s fileShell) {
	s.run("mkdir", "/quota")
	s.run("quota", "--names=2", "--space=1M", "/quota")
	s.put("/quota/a", "fits, though its block could hold more")
	WantRefusal(s, s.try("touch", "/quota/b"), "quota")
	s.run("quota", "--names=none", "/quota")
	WantRefusal(s, s.try("put", fileTree{"f": string(fileNoise(1 << 20))}.write(s.T)+"/f", "/quota"), "quota")
	if q := JSON[[]api.TreeSummary](s, s.run("quota", "--json", "/quota"))[0]; q.NameQuota != api.NoQuota || q.SpaceQuota != 1<<20 || q.Files != 1 {
		s.Fatalf("quota says %+v", q)
	}
}
