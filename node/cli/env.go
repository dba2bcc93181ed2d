package cli

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"bigc/fs/hdfs"
	"bigc/node/api"
)

// Environment configures stock clients.
type Environment struct {
	Nameservice []string `placeholder:"NAME" help:"Serve hdfs://NAME too, so that stored paths go on working. The first becomes the default."`
	Dir         string   `type:"path" placeholder:"DIR" help:"Where to write. Default: a directory under ~/.config/bigc."`
}

// Help is shown by --help.
func (*Environment) Help() string {
	return `It writes core-site.xml, hdfs-site.xml and log4j.properties, and prints the shell
lines that point hdfs, spark-submit and other Hadoop clients at them.

Examples:
    eval "$(bigc env)"
    eval "$(bigc env --nameservice prod)"`
}

const (
	ownNameservice = "bigc"
	// doorsListed is as many nodes as a client needs to find one that is up.
	doorsListed = 5
	// writtenBy marks the files that may be written over.
	writtenBy = "Written by `bigc env`, which will write it again."
)

var hostName = regexp.MustCompile(`^[A-Za-z0-9]([A-Za-z0-9.-]{0,198}[A-Za-z0-9])?$`)

// Run implements the command.
func (c *Environment) Run(ctx context.Context, env *Env) error {
	var names []string
	for _, name := range append(c.Nameservice, ownNameservice) {
		if !hostName.MatchString(name) {
			return fmt.Errorf("%q is not a nameservice: give the NAME of hdfs://NAME/, in letters, digits, dots and dashes", name)
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	status, err := api.ClusterStatus.Call(ctx, env.Client, api.None{})
	if err != nil {
		return err
	}
	if c.Dir == "" {
		home, err := os.UserConfigDir()
		if err != nil {
			return fmt.Errorf("%w: name a directory with --dir", err)
		}
		// Shells that are set up differently do not disturb each other.
		c.Dir = filepath.Join(home, "bigc", filepath.Base(status.Cluster), strings.Join(names, "+"))
	}
	err = writeOwn(c.Dir, map[string]string{
		"core-site.xml":    siteXML(coreSite(names[0])),
		"hdfs-site.xml":    siteXML(hdfsSite(names, doors(status))),
		"log4j.properties": logSettings,
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(env.Stdout, "export HADOOP_CONF_DIR=%s\n", shellWord(c.Dir))
	if env.As != "" {
		fmt.Fprintf(env.Stdout, "export HADOOP_USER_NAME=%s\n", shellWord(env.As))
	}
	return nil
}

func shellWord(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// writeOwn writes all the files, or none if one would replace a person's own.
func writeOwn(dir string, files map[string]string) error {
	for name := range files {
		path := filepath.Join(dir, name)
		if old, err := os.ReadFile(path); err == nil && !strings.Contains(string(old), writtenBy) {
			return fmt.Errorf("%s was not written by bigc: move it aside, or name another directory with --dir", path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, text := range files {
		if err := renameio.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// doors returns the nodes that a client tries in turn: the one that was asked, then
// voters, of which some are up whenever the cluster is.
func doors(status api.Status) []api.Node {
	rank := func(n api.Node) int {
		return slices.Index([]bool{n.Addr == status.Node, n.Voter && n.Alive, n.Voter, n.Alive, true}, true)
	}
	nodes := slices.SortedStableFunc(slices.Values(status.Nodes), func(a, b api.Node) int { return cmp.Compare(rank(a), rank(b)) })
	return nodes[:min(len(nodes), doorsListed)]
}

type property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
}

func coreSite(nameservice string) []property {
	return []property{
		{"fs.defaultFS", "hdfs://" + nameservice},
		{"ipc.client.connect.timeout", "3000"},
	}
}

func hdfsSite(nameservices []string, nodes []api.Node) []property {
	site := []property{
		{"dfs.nameservices", strings.Join(nameservices, ",")},
		// Any node serves, so the next one can be tried at once.
		{"dfs.client.failover.sleep.base.millis", "50"},
		{"dfs.client.failover.sleep.max.millis", "5000"},
		{"dfs.client.socket-timeout", "20000"},
		// A writer goes on without a replacement for a lost node, and healing makes up the copy.
		{"dfs.client.block.write.replace-datanode-on-failure.best-effort", "true"},
	}
	for _, name := range nameservices {
		var ids []string
		for i, n := range nodes {
			ids = append(ids, fmt.Sprint("nn", i+1))
			addr := func(port int) string { return net.JoinHostPort(n.Addr, strconv.Itoa(port+n.PortOffset)) }
			site = append(site,
				property{"dfs.namenode.rpc-address." + name + "." + ids[i], addr(hdfs.Port)},
				property{"dfs.namenode.http-address." + name + "." + ids[i], addr(hdfs.WebPort)})
		}
		site = append(site,
			property{"dfs.ha.namenodes." + name, strings.Join(ids, ",")},
			property{"dfs.client.failover.proxy.provider." + name, "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"})
	}
	return site
}

func siteXML(properties []property) string {
	text, _ := xml.MarshalIndent(struct { // which cannot fail on strings
		XMLName    xml.Name   `xml:"configuration"`
		Comment    string     `xml:",comment"`
		Properties []property `xml:"property"`
	}{Comment: " " + writtenBy + " ", Properties: properties}, "", "  ")
	return xml.Header + string(text) + "\n"
}

// logSettings must exist, or Hadoop's scripts complain at every command.
const logSettings = "# " + writtenBy + `
log4j.rootLogger=INFO,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
`
