// Package tui is `bigc top`. It knows the cluster only through the API.
package tui

import (
	"context"
	"errors"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/term"

	"bigc/node/api"
)

const (
	refresh = 500 * time.Millisecond
	// patience is how long a node may take to answer before another is asked.
	patience = 2 * time.Second
)

// Top is the command.
type Top struct{}

// Help is shown by --help.
func (*Top) Help() string {
	return "Arrows or j and k scroll, and q quits.\n\nExample:\n    bigc top --addr 10.0.0.1"
}

// Run shows the cluster until the user quits.
func (*Top) Run(ctx context.Context, client *api.Client) error {
	if !term.IsTerminal(int(os.Stdout.Fd())) {
		return errors.New("top needs a terminal: for a script, use `bigc status --json`")
	}
	m := model{ask: func() report { return ask(ctx, client) }}
	first := m.ask()
	if first.err != nil {
		return first.err
	}
	m.take(first)
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithFPS(20)).Run()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// report is the outcome of asking for the status once.
type report struct {
	status api.Status
	err    error
	at     time.Time
}

func ask(ctx context.Context, client *api.Client) report {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, err := api.ClusterStatus.Call(ctx, client, api.None{})
	if ctx.Err() != nil {
		err = errors.New("the node at " + client.Addr() + " does not answer: name another with --addr")
		client.Shun()
	}
	return report{status, err, time.Now()}
}

type model struct {
	ask           func() report
	status        api.Status // the last that arrived
	heard         time.Time
	stale         time.Duration // how old it is, if the last try failed
	width, height int
	scroll        int
}

func (m *model) take(r report) {
	if r.err != nil {
		m.stale = r.at.Sub(m.heard)
	} else {
		m.status, m.heard, m.stale = r.status, r.at, 0
	}
}

func (m model) Init() tea.Cmd {
	return tea.Tick(refresh, func(time.Time) tea.Msg { return m.ask() })
}

func (m model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var next tea.Cmd
	switch msg := msg.(type) {
	case report:
		m.take(msg)
		next = m.Init()
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		switch msg.String() {
		case "q", "esc", "ctrl+c":
			next = tea.Quit
		case "up", "k":
			m.scroll--
		case "down", "j":
			m.scroll++
		case "pgup":
			m.scroll -= m.bodyHeight()
		case "pgdown", "space":
			m.scroll += m.bodyHeight()
		}
	}
	m.scroll = max(0, min(m.scroll, len(m.body())-m.bodyHeight()))
	return m, next
}
