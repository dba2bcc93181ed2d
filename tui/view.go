package tui

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"bigc/node/api"
)

// The terminal's own palette suits its own background. No meaning rests on colour alone.
var (
	strong = lipgloss.NewStyle().Bold(true)
	faint  = lipgloss.NewStyle().Faint(true)
	good   = lipgloss.NewStyle().Foreground(lipgloss.Green)
	bad    = lipgloss.NewStyle().Foreground(lipgloss.Red).Bold(true)
	role   = lipgloss.NewStyle().Foreground(lipgloss.Cyan).Bold(true)
	frame  = lipgloss.NewStyle().Border(lipgloss.RoundedBorder()).Padding(0, 1)
)

// The header and the footer take these lines.
const chrome = 4

func (m model) bodyHeight() int { return max(m.height-chrome, 0) }

func (m model) View() tea.View {
	body := m.body()
	shown := body[min(m.scroll, len(body)):min(m.scroll+m.bodyHeight(), len(body))]
	keys := "q quit"
	if len(shown) < len(body) {
		keys = fmt.Sprintf("↑↓ scroll (%d-%d of %d)   %s", m.scroll+1, m.scroll+len(shown), len(body), keys)
	}
	lines := slices.Concat([]string{m.headline(), m.roles(), ""}, shown, make([]string, m.bodyHeight()-len(shown)), []string{faint.Render(keys)})
	view := tea.NewView(lipgloss.NewStyle().MaxWidth(m.width).MaxHeight(m.height).Render(strings.Join(lines, "\n")))
	view.AltScreen = true
	return view
}

func (m model) headline() string {
	health := good.Render("healthy")
	if m.stale > 0 {
		health = bad.Render(fmt.Sprint("STALE: no answer for ", m.stale.Round(time.Second)))
	} else if !m.status.Healthy {
		health = bad.Render("NOT healthy")
	}
	return fmt.Sprintf("%s  %s  %d of %d nodes up  %s", strong.Render("bigc"), health, m.status.Up(), len(m.status.Nodes),
		faint.Render("cluster "+m.status.Cluster+" via "+m.status.Node))
}

func (m model) roles() string {
	holder := func(name, addr string) string {
		if addr == "" {
			return role.Render(name) + " " + bad.Render("vacant")
		}
		return role.Render(name) + " " + addr
	}
	r := m.status.Roles
	return holder("coordinator", r.Coordinator) + "   " + holder("namenode", r.NameNode) + "   " + holder("rm", r.RM)
}

// body is what is wrong now, and then the racks side by side, as many to a row as fit.
func (m model) body() []string {
	var parts []string
	wrap := lipgloss.NewStyle().Width(max(m.width, 20))
	for _, f := range m.status.Findings {
		parts = append(parts, wrap.Render(bad.Render("!")+" "+f.Problem+": "+faint.Render(f.Fix)))
	}
	boxes := racks(m.status.Nodes)
	if len(boxes) > 0 {
		for row := range slices.Chunk(boxes, max(1, m.width/lipgloss.Width(boxes[0]))) {
			parts = append(parts, lipgloss.JoinHorizontal(lipgloss.Top, row...))
		}
	}
	return strings.Split(strings.Join(parts, "\n"), "\n")
}

// racks draws one box per rack, all of one width.
func racks(nodes []api.Node) (boxes []string) {
	addrWidth := 0
	for _, n := range nodes {
		addrWidth = max(addrWidth, len(n.Addr))
	}
	lines, width := map[string][]string{}, 0
	for _, n := range nodes {
		state, what := good.Render("●"), n.Kind()
		if n.State() != "up" {
			state, what = bad.Render("✕"), what+" "+bad.Render(n.State())
		}
		line := fmt.Sprintf("%s %-*s %s %s", state, addrWidth, n.Addr, what, role.Render(strings.Join(n.Roles, " ")))
		lines[n.Rack] = append(lines[n.Rack], line)
		width = max(width, lipgloss.Width(line), lipgloss.Width(n.Rack))
	}
	for _, rack := range slices.Sorted(maps.Keys(lines)) {
		boxes = append(boxes, frame.Width(width+frame.GetHorizontalFrameSize()).Render(strong.Render(rack)+"\n"+strings.Join(lines[rack], "\n")))
	}
	return boxes
}
