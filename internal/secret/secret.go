// Package secret spots text that may hold a credential, so that no output shows it.
// It errs towards hiding, which costs no more than a diff.
package secret

import (
	"slices"
	"strings"
)

// Masked stands in for a credential.
const Masked = "(hidden)"

var words = []string{"password", "passwd", "token", "secret", "header", "private key", "api_key", "apikey", "api-key", "access_key", "accesskey", "auth =", "auth="}

// InName reports whether a key, or text whose form is not known, speaks of a credential.
func InName(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}

// InValue reports whether a value carries a credential, whatever its key: as NAME=VALUE, or in a URL.
func InValue(text string) bool {
	text = strings.ToLower(text)
	for _, url := range strings.Split(text, "://")[1:] {
		// A query is where signed URLs keep their signature.
		if authority, _, _ := strings.Cut(url, "/"); strings.Contains(authority, "@") || strings.Contains(url, "?") {
			return true
		}
	}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word+"=") })
}

// InFile reports whether a file has a line that InName or InValue would hide. A switch is no credential, whatever its name.
func InFile(content []byte) bool {
	for line := range strings.Lines(string(content)) {
		name, value, _ := strings.Cut(strings.Replace(line, "=", ":", 1), ":")
		value = strings.Trim(value, " \"\r\n")
		isSwitch := (value == "true" || value == "false") && !strings.Contains(strings.ToLower(name), "passw")
		if InValue(line) || InName(line) && !isSwitch {
			return true
		}
	}
	return false
}
