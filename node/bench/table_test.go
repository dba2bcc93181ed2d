//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// figure is a measurement, named by its unit. More is better only if that ends in "/s".
type figure struct {
	unit  string
	value float64
}

// table lines up the figures of several systems, and compares bigc with the first.
type table struct {
	title   string
	systems []string
	rows    [][2]string // workload and unit
	values  map[[2]string]map[string]float64
}

func (c *table) add(workload, system string, figures ...figure) {
	if c.values == nil {
		c.values = map[[2]string]map[string]float64{}
	}
	if !slices.Contains(c.systems, system) {
		c.systems = append(c.systems, system)
	}
	for _, f := range figures {
		row := [2]string{workload, f.unit}
		if c.values[row] == nil {
			c.rows, c.values[row] = append(c.rows, row), map[string]float64{}
		}
		c.values[row][system] = f.value
		if testing.Verbose() {
			fmt.Printf("%s %s: %.2f %s\n", system, workload, f.value, f.unit)
		}
	}
}

func (c *table) print() {
	fmt.Printf("\n%s\n\n%47s", c.title, "")
	for _, system := range c.systems {
		fmt.Printf(" %13s", system)
	}
	fmt.Printf(" %13s\n", "times better")
	for _, row := range c.rows {
		fmt.Printf("%-16s %-30s", row[0], row[1])
		for _, system := range c.systems {
			if value, measured := c.values[row][system]; measured {
				fmt.Printf(" %13.2f", value)
			} else {
				fmt.Printf(" %13s", "")
			}
		}
		if theirs, ours := c.values[row][c.systems[0]], c.values[row]["bigc"]; theirs > 0 && ours > 0 && c.systems[0] != "bigc" {
			if strings.HasSuffix(row[1], "/s") {
				theirs, ours = ours, theirs
			}
			fmt.Printf(" %13.1f", theirs/ours)
		}
		fmt.Println()
	}
	fmt.Println()
}
