package config

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/userdata"
)

// Bounds on a document once its aliases are written out. Real documents stay far below them.
const (
	maxAliasedNodes = 10_000
	maxAliasedBytes = 1 << 20
	maxDepth        = 32
)

var (
	errTooManyAliases = errors.New("its YAML aliases expand to more than 10000 values or 1 MiB")
	errTooDeep        = errors.New("it is nested more than 32 levels deep, or an alias refers to itself")
)

// parse returns the document as a plain tree: no aliases, no merge keys, and lines counted from the top of its source.
func parse(doc userdata.Document) (*yaml.Node, diag.Report) {
	var file yaml.Node
	if err := yaml.Unmarshal([]byte(doc.Text), &file); err != nil {
		return nil, diag.Report{syntaxProblem(doc, err)}
	}
	if len(file.Content) == 0 {
		return &yaml.Node{Kind: yaml.MappingNode, Line: doc.Line + 1}, nil
	}
	e := expander{offset: doc.Line}
	root, err := e.expand(file.Content[0], 0, false)
	if err != nil {
		place := diag.Place{Source: doc.Source, Line: doc.Line + e.line}
		return nil, diag.Report{diag.Newf(diag.Invalid, "too-large", place, "the document is refused: %v", err).
			Fixf("Write the values out plainly.")}
	}
	return root, nil
}

type expander struct {
	offset       int
	line         int // the last line reached outside any alias
	nodes, bytes int // copied through aliases so far
}

func (e *expander) expand(n *yaml.Node, depth int, aliased bool) (*yaml.Node, error) {
	if aliased {
		e.nodes++
		e.bytes += len(n.Value)
	} else {
		e.line = n.Line
	}
	switch {
	case depth > maxDepth:
		return nil, errTooDeep
	case e.nodes > maxAliasedNodes || e.bytes > maxAliasedBytes:
		return nil, errTooManyAliases
	case n.Kind == yaml.AliasNode:
		return e.expand(n.Alias, depth+1, true)
	}
	plain := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line + e.offset, Column: n.Column}
	for _, child := range n.Content {
		child, err := e.expand(child, depth+1, aliased)
		if err != nil {
			return nil, err
		}
		plain.Content = append(plain.Content, child)
	}
	if plain.Kind == yaml.MappingNode {
		plain.Content = inlineMerges(plain.Content)
	}
	return plain, nil
}

// inlineMerges replaces each `<<` by the pairs that it brings. Keys that are written out win.
func inlineMerges(pairs []*yaml.Node) []*yaml.Node {
	var own, sources []*yaml.Node
	seen := map[string]bool{}
	for pair := range slices.Chunk(pairs, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Tag == "!!merge" && value.Kind == yaml.MappingNode:
			sources = append(sources, value)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode && !slices.ContainsFunc(value.Content, isNotMapping):
			sources = append(sources, value.Content...)
		default:
			own, seen[key.Value] = append(own, pair...), true
		}
	}
	for _, source := range sources {
		for pair := range slices.Chunk(source.Content, 2) {
			if !seen[pair[0].Value] {
				own, seen[pair[0].Value] = append(own, pair...), true
			}
		}
	}
	return own
}

func isNotMapping(n *yaml.Node) bool { return n.Kind != yaml.MappingNode }

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// isBlank tells a key with nothing after it from a null that was meant.
func isBlank(n *yaml.Node) bool { return isNull(n) && n.Value == "" }

// syntaxProblem turns the parser's message into a place, and names the usual invisible causes.
func syntaxProblem(doc userdata.Document, err error) diag.Problem {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 1
	if m := regexp.MustCompile(`^line (\d+): (.*)`).FindStringSubmatch(message); m != nil {
		line, _ = strconv.Atoi(m[1])
		message = m[2]
	}
	fix := "Check the indentation, quotes and brackets on this line and the ones near it."
	isJSON := strings.HasPrefix(doc.Text, "{")
	for i, text := range strings.Split(doc.Text, "\n") {
		// The parser stops right at a tab that it cannot take, but only some way past the other slips.
		if cause, remedy := slip(text, i+1 >= line && !isJSON); cause != "" {
			line, message, fix = i+1, cause, remedy
			break
		}
	}
	place := diag.Place{Source: doc.Source, Line: doc.Line + line}
	return diag.Newf(diag.Invalid, "syntax", place, "not valid YAML or JSON: %s", message).Fixf("%s", fix)
}

// slip names what an editor or a paste has left on a line, if anything.
func slip(line string, noTabs bool) (cause, fix string) {
	content := strings.TrimLeft(line, " \t\u00a0")
	indent := line[:len(line)-len(content)]
	switch {
	case strings.HasPrefix(content, "```"):
		return "this line is a Markdown code fence", "Remove it, and the one at the other end."
	case strings.HasPrefix(content, "//"):
		return "this line is a // comment", "Remove it, or start it with # instead."
	case strings.HasPrefix(content, "#"):
	case strings.Contains(indent, "\u00a0"), noTabs && strings.Contains(indent, "\t"):
		return "this line is indented with a tab or a no-break space", "Indent with plain spaces."
	case strings.Contains(content, ":\u00a0"):
		return "a no-break space follows the colon", "Type a plain space there."
	}
	return "", ""
}
