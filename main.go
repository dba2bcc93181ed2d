// Command bigc makes a set of hosts into one big computer.
package main

import (
	_ "embed"
	"os"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"bigc/node"
	"bigc/node/cli"
	"bigc/tui"
)

type grammar struct {
	cli.Globals

	Dev   cli.Dev   `cmd:"" group:"Nodes" help:"Run a cluster on this machine, with no set-up."`
	Serve cli.Serve `cmd:"" group:"Nodes" help:"Run this host's node."`

	ZK  cli.ZK          `cmd:"" name:"zk" group:"Use" help:"Read and write znodes."`
	FS  cli.FS          `cmd:"" name:"fs" group:"Use" help:"Store, fetch and check files."`
	Run cli.Run         `cmd:"" group:"Use" help:"Run a command on the cluster."`
	Job cli.Job         `cmd:"" group:"Use" help:"List, read and end jobs."`
	Env cli.Environment `cmd:"" group:"Use" help:"Point hdfs, Spark and other Hadoop clients at the cluster."`

	Status  cli.Status  `cmd:"" group:"Cluster" help:"Show the nodes and who holds each role."`
	Top     tui.Top     `cmd:"" group:"Cluster" help:"Watch the nodes, racks and roles, live."`
	Doctor  cli.Doctor  `cmd:"" group:"Cluster" help:"Look for trouble on every node, and say how to mend it."`
	Node    cli.Node    `cmd:"" group:"Cluster" help:"List and remove members."`
	Token   cli.Token   `cmd:"" group:"Cluster" help:"Admit hosts, and users from outside."`
	Backup  cli.Backup  `cmd:"" group:"Cluster" help:"Save the metadata and keys, but not the contents of files."`
	Restore cli.Restore `cmd:"" group:"Cluster" help:"Bring the cluster back after its quorum is lost for good."`

	Completion cli.Completion `cmd:"" help:"Print the lines that set up shell completion."`
	Version    cli.Version    `cmd:"" help:"Print the version."`
	Keeper     cli.Keeper     `cmd:"" hidden:""`
}

//go:embed install.sh
var installer string

func main() {
	node.Installer = installer
	var g grammar
	parser := kong.Must(&g,
		kong.Name("bigc"),
		kong.Description("One big computer: a znode tree, a file system and a scheduler. Try `bigc dev`."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
	)
	cli.LendShortHelp(parser.Model, os.Args[1:])
	kongplete.Complete(parser)
	parsed, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	os.Exit(cli.Execute(parsed, g.Globals))
}
