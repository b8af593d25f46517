package host

import "strings"

// This file holds systemd's three small grammars: unit files, quoted words and environment files.
// go-systemd's unit reader gives no line numbers and refuses lines over 2 KiB, which a kubelet's arguments can pass.

type assignment struct {
	section, name, value string
	line                 int
}

// parseUnit returns a unit file's assignments. A continued value keeps a newline for each line
// that it spans, so that each word's own line can be told.
func parseUnit(text string) []assignment {
	var (
		list    []assignment
		section string
	)
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		first, line := i+1, strings.TrimSpace(lines[i])
		if isComment(line) {
			continue
		}
		var whole strings.Builder
		for continues(line) && i+1 < len(lines) {
			whole.WriteString(line[:len(line)-1] + "\n")
			for i++; i+1 < len(lines) && isComment(strings.TrimSpace(lines[i])); i++ {
				whole.WriteString("\n")
			}
			line = strings.TrimRight(lines[i], " \t\r")
		}
		line = strings.TrimSpace(whole.String() + line)
		if strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]") {
			section = line[1 : len(line)-1]
		} else if name, value, ok := strings.Cut(line, "="); ok {
			list = append(list, assignment{section, strings.TrimSpace(name), strings.TrimLeft(value, " \t"), first})
		}
	}
	return list
}

func isComment(line string) bool { return strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";") }

func continues(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

// word is a piece of a value, and how many lines below the value's start it stands.
type word struct {
	text  string
	below int
}

// splitWords cuts at blanks outside quotes. A backslash takes the next character as it is.
func splitWords(value string) []word {
	var (
		words        []word
		text         []byte
		quote        byte
		open         bool
		below, start int
	)
	for i := 0; i < len(value); i++ {
		c := value[i]
		if c == '\n' {
			below, c = below+1, ' '
		}
		if quote == 0 && (c == ' ' || c == '\t' || c == '\r') {
			if open {
				words, text, open = append(words, word{string(text), start}), nil, false
			}
			continue
		}
		if !open {
			open, start = true, below
		}
		switch {
		case c == '\\' && i+1 < len(value):
			i++
			text = append(text, value[i])
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			text = append(text, c)
		}
	}
	if open {
		words = append(words, word{string(text), start})
	}
	return words
}

// JoinWords returns a variable's value that systemd splits into exactly these words.
func JoinWords(words []string) string {
	quoted := make([]string, len(words))
	for i, w := range words {
		quoted[i] = w
		if w == "" || strings.ContainsAny(w, " \t\r\"'\\") {
			quoted[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(w) + `"`
		}
	}
	return strings.Join(quoted, " ")
}

// EnvLine returns the line of an environment file that gives name exactly this value.
func EnvLine(name, value string) string {
	return name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(value) + "\"\n"
}

// parseEnvFile returns the assignments of an EnvironmentFile.
func parseEnvFile(text string) []assignment {
	var list []assignment
	for line := 1; text != ""; {
		head, rest, _ := strings.Cut(text, "\n")
		if name, _, ok := strings.Cut(head, "="); ok && !isComment(strings.TrimSpace(head)) {
			var value string
			value, rest = cutEnvValue(text[len(name)+1:])
			list = append(list, assignment{name: strings.TrimSpace(name), value: value, line: line})
		}
		line += strings.Count(text[:len(text)-len(rest)], "\n")
		text = rest
	}
	return list
}

// cutEnvValue reads one value. Quotes count only at its start, or straight after other quotes.
func cutEnvValue(text string) (value, rest string) {
	var out []byte
	for {
		text = strings.TrimLeft(text, " \t")
		switch {
		case strings.HasPrefix(text, "'"):
			var quoted string
			quoted, text, _ = strings.Cut(text[1:], "'")
			out = append(out, quoted...)
		case strings.HasPrefix(text, `"`):
			out, text = cutEscaped(out, text[1:], '"')
		default:
			bare, rest := cutEscaped(nil, text, '\n')
			return string(out) + strings.TrimRight(string(bare), " \t\r"), rest
		}
	}
}

// cutEscaped appends text to out up to the first end that no backslash hides, and returns what follows it.
func cutEscaped(out []byte, text string, end byte) ([]byte, string) {
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == end:
			return out, text[i+1:]
		case c != '\\' || i+1 == len(text):
			out = append(out, c)
		case text[i+1] == '\n':
			i++
		case end == '"' && !strings.ContainsAny(text[i+1:i+2], "\"\\$`"):
			out = append(out, c) // inside double quotes, only those four need hiding
		default:
			i++
			out = append(out, text[i])
		}
	}
	return out, ""
}
