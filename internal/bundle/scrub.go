package bundle

import (
	"iter"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nodeboot/nodeboot/internal/secret"
)

// Scrubber hides credentials: those that it has learnt, wherever they stand, and others by their form or their name.
type Scrubber struct {
	known []string // longest first
}

// patterns each capture a credential in their last group that matches.
var patterns = sync.OnceValue(func() []*regexp.Regexp {
	const (
		name  = `(?:password|passwd|passphrase|token|secret|credential|header|authorization|key-data|(?:api|access|private|client)[-_]?key|\bauth)`
		value = `(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\\"([^"\\\n]+)|([^\s"'\\{}\[\],|>]\S*?)[,}\]"'\\]*(?:\s|$))`
	)
	return []*regexp.Regexp{
		regexp.MustCompile(`(-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?)`),
		regexp.MustCompile(`://([^\s/"']+)@`),
		regexp.MustCompile(`://[^\s/"':]*:([^\s/"']+)@`),
		regexp.MustCompile(`://[^\s"'?]+\?([^\s"'\\]+)`), // signed URLs keep their signature there
		regexp.MustCompile(`\b(?:Basic|Bearer) ([\w.~+/=-]{8,})`),
		regexp.MustCompile(`\b([a-z0-9]{6}\.[a-z0-9]{16}|K10[0-9a-f]{16,}::[^\s"'\\]+|eyJ[\w-]+\.[\w-]+\.[\w-]+)\b`), // kubeadm's, Rancher's, and JWTs
		regexp.MustCompile(`\bK10[0-9a-f]{16,}::\w+:([^\s"'\\]+)`),
		regexp.MustCompile(`(?i)` + name + `(?:_access_key)?\\?["']?[ \t]*[:=][ \t]*` + value),
		regexp.MustCompile(`(?i)--[\w-]*` + name + `[ \t\\\n'",]+([^\s"'\\,-][^\s"'\\]*)`),
	}
})

// find yields where each credential stands. A switch and a path are none, whatever their name.
func find(pattern *regexp.Regexp, text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for _, match := range pattern.FindAllStringSubmatchIndex(text, -1) {
			for group := range slices.Chunk(match[2:], 2) {
				if group[0] < 0 {
					continue
				}
				found := text[group[0]:group[1]]
				isPlain := slices.Contains([]string{"true", "false", "null", "Webhook", secret.Masked}, found) || strings.HasPrefix(found, "/etc/") || strings.HasPrefix(found, "/var/")
				if !isPlain && !yield(group[0], group[1]) {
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
