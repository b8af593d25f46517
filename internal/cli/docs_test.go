package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodeboot/nodeboot/internal/hosttest"
)

// manual returns the text of the README and of each page, by path.
func manual(t *testing.T) map[string]string {
	paths, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		pages[path] = string(text)
	}
	return pages
}

func blocks(page, language string) []string {
	var found []string
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		found = append(found, m[1])
	}
	return found
}

func TestEveryDocumentInTheManualApplies(t *testing.T) {
	documents := 0
	for path, page := range manual(t) {
		for _, block := range blocks(page, "yaml") {
			if !strings.HasPrefix(block, "apiVersion: nodeboot/v1") {
				continue
			}
			documents++
			args := []string{"apply", "--root", hosttest.Tree(t, "kubeadm", nil).Dir, "--kubernetes-version", "1.34", "-f", "-"}
			if strings.Contains(block, "https://") { // an include, which apply would fetch
				args = []string{"validate", "--strict", "-"}
			}
			var output bytes.Buffer
			assert.Zero(t, Main(args, strings.NewReader(block), &output, &output), "%s:\n%s\n%s", path, block, &output)
		}
	}
	assert.Greater(t, documents, 5)
}

// The commands that need a node run in the guest scenarios. Here, each must at least be one that nodeboot takes.
func TestEveryCommandLineInTheManualParses(t *testing.T) {
	scripts := []string{(&app{}).rootCommand().Example}
	for _, cmd := range (&app{}).commands() {
		scripts = append(scripts, cmd.Example)
	}
	for _, page := range manual(t) {
		scripts = append(scripts, blocks(page, "(?:sh|console)")...)
	}
	commands := regexp.MustCompile(`(?m)(?:^[ $]*|sudo |\| )nodeboot ([a-z][^#|>&;)\n]*)`).FindAllStringSubmatch(strings.ReplaceAll(strings.Join(scripts, "\n"), "\\\n", ""), -1)
	assert.Greater(t, len(commands), 20)
	for _, m := range commands {
		root := (&app{}).rootCommand()
		root.InitDefaultCompletionCmd()
		cmd, args, err := root.Find(strings.Fields(m[1]))
		if assert.NoError(t, err, m[0]) && assert.NoError(t, cmd.ParseFlags(args), m[0]) {
			assert.NoError(t, cmd.ValidateArgs(cmd.Flags().Args()), m[0])
		}
	}
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages := manual(t)
	for path, page := range pages {
		for _, m := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			_, err := os.Stat(target)
			require.NoError(t, err, "a link in %s", path)
			headings := regexp.MustCompile(`(?m)^#+ .*`).FindAllString(pages[target], -1)
			assert.True(t, m[2] == "" || slices.ContainsFunc(headings, func(h string) bool { return anchor(h) == m[2] }), "%s in %s", m[0], path)
		}
	}
}

func anchor(heading string) string {
	words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), "")
	return strings.ReplaceAll(strings.TrimSpace(words), " ", "-")
}
