package kubelet

import (
	"errors"
	"strings"
	"unicode"
)

var errOpenQuote = errors.New("a quote is not closed")

// splitWords splits text as a shell would, but expands nothing.
func splitWords(text string) ([]string, error) {
	var (
		words  []string
		word   []rune
		inWord bool
		quote  rune
	)
	flush := func() {
		if inWord {
			words = append(words, string(word))
		}
		word, inWord = nil, false
	}
	runes := []rune(strings.NewReplacer("\\\r\n", "", "\\\n", "").Replace(text))
	for i := 0; i < len(runes); i++ {
		r, rest := runes[i], runes[i+1:]
		switch {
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
			for i < len(runes) && runes[i] != '\n' {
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
func unwrap(words []string) ([]string, error) {
	var all []string
	for i := 0; i < len(words); i++ {
		name, inner, hasValue := cutFlag(strings.TrimPrefix(words[i], "Environment="))
		variable := hasValue && strings.Contains(name, "KUBELET") && strings.HasSuffix(name, "ARGS")
		switch {
		case i == 0 && name == "export":
			continue
		case !variable && name != "kubelet-extra-args" && name != "kubelet-arg":
			all = append(all, words[i])
			continue
		case !hasValue && i+1 < len(words):
			i++
			inner = words[i]
		}
		innerWords, err := splitWords(inner)
		if err != nil {
			return nil, err
		}
		all = append(all, innerWords...)
	}
	return all, nil
}
