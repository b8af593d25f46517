package userdata

import (
	"iter"
	"math"
	"strings"
)

// The types that cloud-init gives to what it knows.
const (
	typeArchive     = "text/cloud-config-archive"
	typeBoothook    = "text/cloud-boothook"
	typeCloudConfig = "text/cloud-config"
	typeJinja       = "text/jinja2"
	typePlain       = "text/plain"
	typeScript      = "text/x-shellscript"
)

// typeByPrefix returns the type that cloud-init gives to text from its first line, or "".
func typeByPrefix(text string) string {
	text = strings.TrimLeft(text, whitespace)
	for _, known := range [...]struct{ prefix, mediaType string }{
		{"#!", typeScript},
		{"#cloud-boothook", typeBoothook},
		{"#cloud-config-archive", typeArchive},
		{"#cloud-config-jsonp", "text/cloud-config-jsonp"},
		{"#cloud-config", typeCloudConfig},
		{"#include-once", "text/x-include-once-url"},
		{"#include", "text/x-include-url"},
		{"#part-handler", "text/part-handler"},
		{"## template: jinja", typeJinja},
	} {
		if hasPrefixFold(text, known.prefix) {
			return known.mediaType
		}
	}
	return ""
}

// isScript reports whether text is a program, in which a nodeboot document can only be a quotation.
func isScript(text, mediaType string) bool {
	if typeByPrefix(text) == typeScript {
		return true
	}
	// Without "#!", a script is what does not open as YAML, and is labelled as one or writes a file.
	first, _ := cutLine(firstContent(text))
	_, _, isField := cutField(first)
	if first == "" || isField || strings.ContainsAny(first[:1], `{"'-`) || hasPrefixFold(first, "apiVersion") {
		return false
	}
	if first[0] == '[' && !strings.Contains(first, " -") { // an array, unless it is the shell's test
		return false
	}
	return strings.HasPrefix(mediaType, typeScript) || mediaType == typeBoothook ||
		typeByPrefix(text) == typeBoothook || typeByPrefix(text) == "text/part-handler" ||
		strings.Contains(text, "<<") || strings.Contains(text, "> /")
}

// mentionsNodeboot reports whether text that cannot be read properly seems to hold a nodeboot document.
func mentionsNodeboot(text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, "nodeboot/v") || strings.Contains(text, "nodebootconfig") || strings.Contains(text, MediaType)
}

// identity is what a document's top-level apiVersion and kind say of its owner.
type identity struct {
	ours                bool // either one is nodeboot's
	otherAPI, otherKind bool
	apiVersions         int
	hasHeader           bool // of the next MIME part, whose boundary was missed
}

// identify reads a document's identity, however broken its syntax is.
func identify(text string) identity {
	entries, content := blockEntries, firstContent(text)
	// These make JSON invalid, but must not make it someone else's: boot would take that for no settings.
	for strings.HasPrefix(content, "//") || strings.HasPrefix(content, "```") {
		_, rest := cutLine(content)
		content = firstContent(rest)
	}
	if strings.HasPrefix(content, "{") || strings.HasPrefix(content, "[") {
		entries = flowEntries
	}
	var id identity
	for entry := range entries(text) {
		key, value, _ := strings.Cut(entry, ":")
		value, _, _ = strings.Cut(value, " #")
		value = strings.Trim(strings.TrimSpace(value), quotes)
		switch foldKey(key) {
		case "apiversion":
			ours := hasPrefixFold(value, "nodeboot/")
			id.ours, id.otherAPI = id.ours || ours, id.otherAPI || !ours && value != ""
			id.apiVersions++
		case "contenttype", "contenttransferencoding", "contentdisposition":
			id.hasHeader = true
		case "kind":
			ours := strings.EqualFold(value, "NodebootConfig")
			id.ours, id.otherKind = id.ours || ours, id.otherKind || !ours && value != ""
		}
	}
	return id
}

// quotes includes those that a word processor substitutes.
const quotes = `"'“”‘’`

func foldKey(key string) string {
	key = strings.Trim(strings.TrimSpace(key), quotes)
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(key, "_", ""), "-", ""))
}

// blockEntries yields the lines that no earlier line encloses.
func blockEntries(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		indent := math.MaxInt
		for line := range strings.Lines(text) {
			if !isContent(line) || indentOf(line) > indent {
				continue
			}
			indent = indentOf(line)
			if !yield(line) {
				return
			}
		}
	}
}

// flowEntries yields the entries of the outermost braces. A quote or a comment ends with its line,
// and so does an entry, so that one slip does not swallow the rest.
func flowEntries(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		var (
			depth, start int
			closer       byte // of the quote or comment that is open
		)
		for i := 0; i < len(text); i++ {
			switch c := text[i]; {
			case closer != 0 && c != '\n':
				if c == closer {
					closer = 0
				} else if c == '\\' && closer == '"' {
					i++
				}
			case c == '"' || c == '\'':
				closer = c
			case c == '#' && (i == 0 || strings.IndexByte(whitespace, text[i-1]) >= 0):
				closer = '\n'
			case strings.IndexByte("{},\n", c) >= 0:
				if depth == 1 && !yield(text[start:i]) {
					return
				}
				start, closer = i+1, 0
				switch c {
				case '{':
					depth++
				case '}':
					depth--
				}
			}
		}
	}
}
