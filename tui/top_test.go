package tui

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"bigc/node/api"
)

func cluster(nodes int) (s api.Status) {
	for i := range nodes {
		s.Nodes = append(s.Nodes, api.Node{Addr: fmt.Sprint("10.0.0.", i+1), Rack: fmt.Sprint("机架", i%3), Alive: i != 1, Voter: i < 3})
	}
	s.Healthy, s.Nodes[0].Roles, s.Roles.RM = true, []string{"rm"}, s.Nodes[0].Addr
	return s
}

func screen(msgs ...tea.Msg) string {
	var m tea.Model = model{}
	for _, msg := range msgs {
		m, _ = m.Update(msg)
	}
	return ansi.Strip(m.View().Content)
}

func TestItShowsRacksNodesAndRoles(t *testing.T) {
	got := screen(tea.WindowSizeMsg{Width: 80, Height: 24}, report{status: cluster(4)})
	for _, want := range []string{"3 of 4 nodes up", "机架2", "10.0.0.1 voter rm", "10.0.0.2 voter down", "10.0.0.4 worker", "namenode vacant"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestOldDataStaysAndIsMarkedStale(t *testing.T) {
	then := time.Now()
	got := screen(tea.WindowSizeMsg{Width: 80, Height: 24}, report{status: cluster(3), at: then},
		report{err: errors.New("gone"), at: then.Add(7 * time.Second)})
	if !strings.Contains(got, "STALE: no answer for 7s") || !strings.Contains(got, "10.0.0.3") || strings.Contains(got, "healthy") {
		t.Error(got)
	}
}

func TestEveryNodeCanBeScrolledToInAnyWindow(t *testing.T) {
	for _, size := range []tea.WindowSizeMsg{{Width: 1, Height: 1}, {Width: 30, Height: 6}, {Width: 80, Height: 24}, {Width: 200, Height: 50}} {
		msgs := []tea.Msg{size, report{status: cluster(60)}}
		for range 70 {
			msgs = append(msgs, tea.KeyPressMsg{Code: tea.KeyDown})
		}
		got := screen(msgs...)
		if w, h := lipgloss.Size(got); w > size.Width || h > size.Height || (size.Width > 1 && !strings.Contains(got, "10.0.0.60")) {
			t.Errorf("in %+v:\n%s", size, got)
		}
	}
}
