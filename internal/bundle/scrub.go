package bundle

import (
	"encoding/base64"
	"iter"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/secret"
)

// Scrubber hides credentials: those that it has learnt, wherever they stand, and others by their form or their name.
type Scrubber struct {
	known []string // longest first
}

// name matches the end of a credential's name.
const name = `(?:password|passwd|passphrase|_pass|token|secret|credential|header|authorization|key-data|(?:api|access|private|client|secret|certificate)[-_]?key|\bauth)`

// patterns each capture a credential in their last group that matches.
var patterns = sync.OnceValue(func() []*regexp.Regexp {
	const (
		value = `(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\\"([^"\\\n]+)|([^\s"'\\{}\[\],|>]\S*?)[,}\]"'\\]*(?:\s|$))`
		proxy = `(?i)_proxy["']?[:=][ \t"']*(?:\w+://)?` // Go takes one with no scheme, too
	)
	return []*regexp.Regexp{
		regexp.MustCompile(`(-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?)`),
		regexp.MustCompile(`://([^\s/"']+)@`),
		regexp.MustCompile(`://[^\s/"':]*:([^\s/"']+)@`),
		regexp.MustCompile(proxy + `([^\s"']+)@`),
		regexp.MustCompile(proxy + `[^\s/"':]*:([^\s/"'][^\s"']*)@`),
		regexp.MustCompile(`(?:'-t'|\b(?:k3s|rke2) [^\n]* -t)[ \t\\\n'"=]+([^\s"'\\]+)`), // their short flag for the token
		regexp.MustCompile(`://[^\s"'?]+\?([^\s"'\\]+)`),                                 // signed URLs keep their signature there
		regexp.MustCompile(`\b(?:Basic|Bearer) ([\w.~+/=-]{8,})`),
		regexp.MustCompile(`\b([a-z0-9]{6}\.[a-z0-9]{16}|K10[0-9a-f]{16,}::[^\s"'\\]+|eyJ[\w-]+\.[\w-]+\.[\w-]+)\b`), // kubeadm's, Rancher's, and JWTs
		regexp.MustCompile(`\bK10[0-9a-f]{16,}::\w+:([^\s"'\\]+)`),
		regexp.MustCompile(`(?i)` + name + `\\?["']?[ \t]*[:=][ \t]*` + value),
		regexp.MustCompile(`(?i)--[\w-]*` + name + `[ \t\\\n'",]+([^\s"'\\,-][^\s"'\\]*)`),
	}
})

// isPlain is true of a switch and a path, which are no credentials whatever their name.
func isPlain(value string) bool {
	return slices.Contains([]string{"true", "false", "null", "Webhook", secret.Masked}, value) || strings.HasPrefix(value, "/etc/") || strings.HasPrefix(value, "/var/")
}

// find yields where each credential stands.
func find(pattern *regexp.Regexp, text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			for group := range slices.Chunk(match[2:], 2) {
				if group[0] < 0 {
					continue
				}
				if !isPlain(text[group[0]:group[1]]) && !yield(group[0], group[1]) {
					return
				}
			}
		}
	}
}

// Learn notes the credentials in a file that will not be in the bundle as it is.
func (s *Scrubber) Learn(text string) {
	for _, pattern := range patterns() {
		for start, end := range find(pattern, text) {
			s.Hide(text[start:end])
		}
	}
	var document yaml.Node
	_ = yaml.Unmarshal([]byte(text), &document) // any other text has no nodes
	s.learnValues(&document, regexp.MustCompile(`(?i)`+name+`$`))
}

// learnValues takes whole values from YAML or JSON, where one may have spaces or start on the next line.
func (s *Scrubber) learnValues(node *yaml.Node, named *regexp.Regexp) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 1 && named.MatchString(node.Content[i-1].Value) && !isPlain(child.Value) {
			for line := range strings.Lines(child.Value) {
				s.Hide(line)
			}
			if login, err := base64.StdEncoding.DecodeString(child.Value); err == nil && node.Content[i-1].Value == "auth" {
				_, password, _ := strings.Cut(string(login), ":")
				s.Hide(password)
			}
		}
		s.learnValues(child, named)
	}
}

// Hide notes one credential, also as a URL or a quoted string would spell it.
func (s *Scrubber) Hide(credential string) {
	const shortest = 4 // a shorter one would match all over
	credential = strings.TrimSpace(credential)
	quoted, unquoted := strconv.Quote(credential), strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\$`, `$`).Replace(credential)
	unescaped, _ := url.PathUnescape(unquoted)
	for _, form := range []string{credential, quoted[1 : len(quoted)-1], unquoted, unescaped, url.QueryEscape(credential)} {
		if len(form) >= shortest && !slices.Contains(s.known, form) {
			s.known = append(s.known, form)
		}
	}
	slices.SortStableFunc(s.known, func(a, b string) int { return len(b) - len(a) })
}

// Scrub returns text without credentials.
func (s *Scrubber) Scrub(text string) string {
	for _, credential := range s.known {
		text = strings.ReplaceAll(text, credential, secret.Masked)
	}
	for _, pattern := range patterns() {
		text = mask(pattern, text)
	}
	return text
}

func mask(pattern *regexp.Regexp, text string) string {
	var (
		masked strings.Builder
		done   int
	)
	for start, end := range find(pattern, text) {
		masked.WriteString(text[done:start] + secret.Masked)
		done = end
	}
	return masked.String() + text[done:]
}
