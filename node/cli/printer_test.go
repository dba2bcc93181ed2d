package cli

import (
	"strings"
	"testing"

	"bigc/node/api"
)

func TestPrinter(t *testing.T) {
	type piece struct {
		attempt uint64
		task    int
		data    string // empty at the attempt's end
	}
	for name, c := range map[string]struct {
		tasks   int
		pieces  []piece
		want    string
		restart bool
	}{
		"one task is exact":     {1, []piece{{1, 0, "a"}, {1, 0, "b"}, {1, 0, ""}}, "ab", false},
		"lines stay whole":      {2, []piece{{1, 0, "a"}, {2, 1, "x\ny"}, {1, 0, "b\nc"}, {2, 1, ""}}, "x\nab\ny\nc\n", false},
		"a rerun carries on":    {1, []piece{{1, 0, "abc"}, {2, 0, "a"}, {3, 0, "ab"}, {3, 0, "cde"}}, "abcde", false},
		"a rerun in an array":   {2, []piece{{1, 0, "a\nb"}, {2, 1, "z\n"}, {3, 0, "a\nbc\n"}, {3, 0, ""}}, "a\nz\nbc\n", false},
		"a rerun after the end": {2, []piece{{1, 0, "a"}, {1, 0, ""}, {2, 0, "a"}, {2, 0, ""}}, "a\n", false},
		"a rerun that differs":  {1, []piece{{1, 0, "abc"}, {2, 0, "abXd"}}, "abcabXd", true},
		"a shorter rerun":       {1, []piece{{1, 0, "abc"}, {2, 0, "ab"}, {2, 0, ""}}, "abcab", true},
		"a twin is silenced":    {1, []piece{{1, 0, "a"}, {3, 0, "ab"}, {1, 0, "X"}, {2, 0, "Y"}, {3, 0, "c"}}, "abc", false},
	} {
		var stdout, stderr strings.Builder
		p := newPrinter(&Env{Stdout: &stdout, Stderr: &stderr})
		p.learn(api.JobProgress{Job: api.Job{Tasks: api.JobTasks{Total: c.tasks}}})
		var page api.JobLogPage
		for _, piece := range c.pieces {
			page.Records = append(page.Records, api.JobLogRecord{Attempt: piece.attempt, Task: piece.task, Data: []byte(piece.data)})
		}
		if p.print(page) != nil || p.flush() != nil || stdout.String() != c.want || (stderr.Len() > 0) != c.restart {
			t.Errorf("%s: stdout %q and stderr %q, want %q", name, &stdout, &stderr, c.want)
		}
	}
}
