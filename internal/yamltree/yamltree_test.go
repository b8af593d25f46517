package yamltree

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func requirePlain(t *testing.T, n *yaml.Node) {
	require.NotEqual(t, yaml.AliasNode, n.Kind)
	require.False(t, isMergeKey(n))
	for _, child := range n.Content {
		requirePlain(t, child)
	}
}

// Each mapping has keys of its own, and may merge or hold any that came before it.
func TestThePlainTreeMeansWhatTheLibraryReads(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 500 {
		text := "m0: &m0 {k0: first}\n"
		for i := 1; i < 5; i++ {
			earlier := func() string { return fmt.Sprint("*m", random.IntN(i)) }
			pairs := []string{fmt.Sprintf("k%d: %d", random.IntN(3), i), "held: " + earlier(), "<<: " + earlier()}
			if random.IntN(2) == 0 {
				pairs[2] = "<<: [" + earlier() + ", " + earlier() + "]"
			}
			random.Shuffle(len(pairs), func(a, b int) { pairs[a], pairs[b] = pairs[b], pairs[a] })
			text += fmt.Sprintf("m%d: &m%[1]d {%s}\n", i, strings.Join(pairs[random.IntN(3):], ", "))
		}
		root, err := Parse([]byte(text), 0)
		require.NoError(t, err, text)
		requirePlain(t, root)
		var want, got map[string]any
		require.NoError(t, errors.Join(yaml.Unmarshal([]byte(text), &want), root.Decode(&got)))
		require.Equal(t, want, got, text)
	}
}

func TestLinesCountFromTheTopOfTheFile(t *testing.T) {
	root, err := Parse([]byte("a: &a 1\nb: *a\n"), 10)
	require.NoError(t, err)
	var lines []int
	for _, n := range root.Content {
		lines = append(lines, n.Line)
	}
	assert.Equal(t, []int{11, 11, 12, 11}, lines)
}

func TestLimits(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	nested := func(depth int, inner string) string {
		return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
	}
	for text, want := range map[string]LimitError{
		"a: &a [*a]":      {1, tooDeep},
		"a: &a\n  <<: *a": {2, tooDeep},
		nested(33, "x"):   {1, tooDeep},
		laughs:            {12, tooManyAliases},

		"a: &a " + nested(20, "") + "\nb: " + nested(20, "*a"):      {2, tooDeep},
		"a: &a " + strings.Repeat("x", 1<<19) + "\nb: [*a, *a, *a]": {2, tooManyAliases},
	} {
		_, err := Parse([]byte(text), 0)
		assert.Equal(t, want, err, "%.60s", text)
	}
}
