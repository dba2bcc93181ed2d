package main

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestEveryCommandHasAnExampleAndEveryServeFlagAVariable(t *testing.T) {
	for _, command := range kong.Must(&grammar{}).Model.Leaves(true) {
		if !strings.Contains(command.Detail, "bigc "+command.Path()) && command.Name != "version" {
			t.Errorf("the help of %q has no example", command.Path())
		}
		if command.Name != "serve" {
			continue
		}
		for _, flag := range command.Flags {
			if want := "BIGC_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")); len(flag.Envs) != 1 || flag.Envs[0] != want {
				t.Errorf("--%s has the variables %v, want %s", flag.Name, flag.Envs, want)
			}
		}
	}
}
