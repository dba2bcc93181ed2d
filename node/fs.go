package node

import "bigc/fs/namespace"

func (n *Node) wireFiles() error {
	_, err := n.openGroup("namenode", namespace.New())
	return err
}
