package znode

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestChildrenAgreeWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var c children
	model := map[string]*node{}
	for round, add := range []float64{1, 0.9, 0.5, 0.05, 0, 0.7} {
		for i := range 10_000 {
			if round > 0 && add > 0 { // otherwise names come in order
				i = rng.IntN(10_000)
			}
			name := fmt.Sprintf("%05d", i)
			switch n, adding := model[name], rng.Float64() < add; {
			case c.get(name) != n:
				t.Fatalf("round %d: %s is %v, want %v", round, name, c.get(name), n)
			case n == nil && adding && (round > 0 || i%3 == 0):
				model[name] = new(node)
				model[name].fill(name, []byte("data"))
				c.add(model[name])
			case n != nil && !adding:
				delete(model, name)
				c.remove(n)
			}
		}
		from := fmt.Sprintf("%05d", rng.IntN(1000))
		var got []string
		for n := range c.from(from) {
			got = append(got, n.name())
		}
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(name string) bool { return name < from })
		if !slices.Equal(got, want) || c.count != len(model) || c.nameBytes != 5*len(model) {
			t.Fatalf("round %d: listed %d of %d, want %d of %d", round, len(got), c.count, len(want), len(model))
		}
	}
}
