package kubelet

import (
	"errors"
	"strings"
	"unicode"
)

var errOpenQuote = errors.New("a quote is not closed")

// token is a word, and the number of line breaks before it.
type token struct {
	text string
	line int
}

// splitWords splits text as a shell would, but expands nothing.
func splitWords(text string) ([]token, error) {
	var (
		words       []token
		word        []rune
		inWord      bool
		quote       rune
		line, start int
	)
	flush := func() {
		if inWord {
			words = append(words, token{string(word), start})
		}
		word, inWord = nil, false
	}
	runes := []rune(strings.ReplaceAll(text, "\\\r\n", "\\\n"))
	for i := 0; i < len(runes); i++ {
		r, rest := runes[i], runes[i+1:]
		if r == '\n' {
			line++
		}
		if !inWord {
			start = line
		}
		switch {
		case r == '\\' && len(rest) > 0 && rest[0] == '\n':
			line++
			i++
		case quote != 0 && r == quote:
			quote = 0
		case quote == '"' && r == '\\' && len(rest) > 0 && strings.ContainsRune(`"\$`, rest[0]):
			word = append(word, rest[0])
			i++
		case quote != 0:
			word = append(word, r)
		case r == '"' || r == '\'':
			quote, inWord = r, true
		case unicode.IsSpace(r), r == '\\' && continuesLine(inWord, rest):
			flush()
		case r == '\\':
			word, inWord = append(word, rest[0]), true
			i++
		case r == '#' && !inWord:
			for i+1 < len(runes) && runes[i+1] != '\n' {
				i++
			}
		default:
			word, inWord = append(word, r), true
		}
	}
	if quote != 0 {
		return nil, errOpenQuote
	}
	flush()
	return words, nil
}

// continuesLine reports whether a backslash once ended a line that YAML has since folded into the next.
func continuesLine(inWord bool, rest []rune) bool {
	return len(rest) == 0 || unicode.IsSpace(rest[0]) && (!inWord || len(rest) > 1 && rest[1] == '-')
}

// unwrap replaces each wrapper in which people keep kubelet flags with the flags inside it:
// KUBELET_EXTRA_ARGS=, k3s's --kubelet-arg and bootstrap.sh's --kubelet-extra-args.
func unwrap(words []token) ([]token, error) {
	var all []token
	for i := 0; i < len(words); i++ {
		name, inner, hasValue := cutFlag(strings.TrimPrefix(words[i].text, "Environment="))
		variable := hasValue && strings.Contains(name, "KUBELET") && strings.HasSuffix(name, "ARGS")
		switch {
		case i == 0 && name == "export":
			continue
		case !variable && name != "kubelet-extra-args" && name != "kubelet-arg":
			all = append(all, words[i])
			continue
		case !hasValue && i+1 < len(words):
			i++
			inner = words[i].text
		}
		innerWords, err := splitWords(inner)
		if err != nil {
			return nil, err
		}
		for _, w := range innerWords {
			all = append(all, token{w.text, words[i].line + w.line})
		}
	}
	return all, nil
}
