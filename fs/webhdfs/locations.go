package webhdfs

import (
	"math"
	"slices"
	"strings"

	"bigc/consensus/peer"
	"bigc/fs/client"
	"bigc/fs/namespace"
	"bigc/fs/placement"
	"bigc/fs/transfer"
)

// located is a block and the nodes that can serve it.
type located struct {
	namespace.Block
	online []peer.Node
}

func (c *call) locate() (client.Info, []located, error) {
	offset, length := c.number("offset", 0, 0), c.number("length", 0, math.MaxInt64)
	if c.bad != nil {
		return client.Info{}, nil, c.bad
	}
	info, err := c.fs.Range(c.ctx, c.path, offset, min(length, math.MaxInt64-offset))
	blocks := make([]located, len(info.Blocks))
	for i, b := range info.Blocks {
		blocks[i] = c.located(b)
	}
	return info, blocks, err
}

func (c *call) located(b namespace.Block) located {
	b.Length = max(b.Length, b.Known)
	return located{b, placement.Online(c.Book, b)}
}

func (b located) corrupt() bool { return len(b.Nodes) == 0 && len(b.Corrupt) > 0 }

func (b located) storageTypes() []string { return slices.Repeat([]string{"DISK"}, len(b.online)) }

func rackOf(n peer.Node) string { return "/" + strings.TrimPrefix(n.Rack, "/") }

func getFileBlockLocations(c *call) (any, error) {
	_, blocks, err := c.locate()
	locations := []object{}
	for _, b := range blocks {
		hosts, names, paths := []string{}, []string{}, []string{}
		for _, n := range b.online {
			name := n.Addr(transfer.Port).String()
			hosts, names, paths = append(hosts, n.IP.String()), append(names, name), append(paths, rackOf(n)+"/"+name)
		}
		locations = append(locations, object{
			"offset": b.Offset, "length": b.Length, "corrupt": b.corrupt(), "hosts": hosts, "names": names, "topologyPaths": paths,
			"cachedHosts": []string{}, "storageTypes": b.storageTypes(),
		})
	}
	return object{"BlockLocations": object{"BlockLocation": locations}}, err
}

// getLocatedBlocks is how Hadoop's client asked before 3.3.5. It has no use for block tokens.
func getLocatedBlocks(c *call) (any, error) {
	info, blocks, err := c.locate()
	described := []object{}
	for _, b := range blocks {
		described = append(described, b.describe())
	}
	var last object
	if info.Last != nil {
		last = c.located(*info.Last).describe()
	}
	return object{"LocatedBlocks": object{
		"fileLength": info.Size, "isUnderConstruction": info.Open, "locatedBlocks": described,
		"lastLocatedBlock": last, "isLastBlockComplete": info.Last != nil && info.Last.Sealed(),
	}}, err
}

func (b located) describe() object {
	nodes := []object{}
	for _, n := range b.online {
		nodes = append(nodes, object{
			"ipAddr": n.IP, "hostName": n.IP, "name": n.Addr(transfer.Port), "storageID": n.ID.String(), "networkLocation": rackOf(n),
			"xferPort": n.Addr(transfer.Port).Port(), "infoPort": n.Addr(Port).Port(), "ipcPort": n.Addr(transfer.Port + 1).Port(), "adminState": "NORMAL",
		})
	}
	return object{
		"block":       object{"blockPoolId": transfer.Pool, "blockId": b.ID, "generationStamp": b.Stamp, "numBytes": b.Length},
		"startOffset": b.Offset, "isCorrupt": b.corrupt(), "locations": nodes, "cachedLocations": []object{}, "storageTypes": b.storageTypes(),
		"blockToken": object{"urlString": "AAAAAA"}, // four empty fields
	}
}
