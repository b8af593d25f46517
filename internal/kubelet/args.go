package kubelet

import (
	"slices"
	"strings"
	"unicode"

	"github.com/nodeboot/nodeboot/internal/diag"
)

// DecodeArgs reads kubelet.args as people type them, and returns what they set, sorted by key.
// Unknown names are returned too: only Check, which knows the version, can judge them.
func DecodeArgs(items []Text) ([]Entry, diag.Report) {
	var p argsParser
	for _, item := range items {
		p.split(item)
	}
	for len(p.words) > 0 {
		p.flag()
	}
	all := slices.Concat(assignments(p.args), p.fields)
	entries := latest(all)
	for _, e := range all {
		if last, ok := find(entries, e.Key); ok && last.Value != e.Value {
			p.report.Add(diag.Newf(diag.Warning, "repeated-flag", e.Place,
				argsPrefix+"%s is set again later, and only the last value counts", e.Key).Fixf("Remove one of them."))
		}
	}
	return entries, p.report
}

type word struct {
	text  string
	place diag.Place
	first bool // of its item
}

type argsParser struct {
	words  []word // still to be read
	args   []Arg
	fields []Entry // spelt as flags, though the kubelet has none for them
	report diag.Report
}

func (p *argsParser) fail(place diag.Place, fix, format string, args ...any) {
	p.report.Add(diag.Newf(diag.Invalid, "bad-argument", place, argsPrefix+format, args...).Fixf("%s", fix))
}

func (p *argsParser) split(item Text) {
	words, err := splitWords(item.Text)
	if err == nil {
		words, err = unwrap(words)
	}
	if err != nil {
		p.fail(item.Place, "Close it, or put a backslash before it.", "%v", err)
		return
	}
	for i, w := range words {
		text, place := w.text, item.Place
		if item.Block {
			place.Line += w.line
		}
		if at := strings.IndexFunc(text, typographic); at >= 0 {
			p.fail(place, `Type it again with a plain -- or ". Word processors and web pages swap these in.`,
				"%#U is a typographic dash or quote", []rune(text[at:])[0])
			text = strings.Map(plain, text) // so that the words around it are still read as they were meant
		}
		p.words = append(p.words, word{text, place, i == 0})
	}
}

func typographic(r rune) bool { return plain(r) != r }

func plain(r rune) rune {
	switch {
	case r == '−' || unicode.Is(unicode.Pd, r):
		return '-'
	case strings.ContainsRune("‘’‚“”„", r):
		return -1
	}
	return r
}

// take consumes the next word if it passes the test.
func (p *argsParser) take(test func(word) bool) (string, bool) {
	if len(p.words) == 0 || !test(p.words[0]) {
		return "", false
	}
	text := p.words[0].text
	p.words = p.words[1:]
	return text, true
}

// flag consumes one flag and its value.
func (p *argsParser) flag() {
	start := p.words[0]
	p.words = p.words[1:]
	typed, value, hasValue := cutFlag(start.text)
	if typed == "" && !hasValue {
		return // an empty word, or the dash of a pasted list
	}
	if !validName(typed) {
		shown, _, _ := strings.Cut(typed, ":") // what follows was meant as the value, and may be secret
		p.fail(start.place, "Write each flag as --name=value. Variables are not expanded.",
			"the word that starts with %.40q is not a flag", shown)
		return
	}
	flag, known := resolve(typed)
	if !hasValue {
		if value, hasValue = p.value(flag, known); !hasValue {
			p.fail(start.place, "Write it as --"+typed+"=VALUE.", "--%s needs a value: %v", typed, flag.syntax)
			return
		}
	}
	for strings.HasSuffix(value, ",") { // a list with spaces after its commas
		more, ok := p.take(func(w word) bool { return !w.first && !dashed(w) })
		if !ok {
			break
		}
		value += more
	}
	secret := Entry{Key: "--" + flag.Name, Value: ValueOf(value)}.Secret()
	if p.skipStrays(secret) {
		p.fail(start.place, "Put quotes around a value that has spaces, and dashes before a flag.",
			"--%s is followed by a word that is neither its value nor a flag", typed)
		return
	}
	p.add(flag, Arg{Name: typed, Value: value, Place: start.place}, secret)
}

// value consumes the value of a flag that had no equals sign.
func (p *argsParser) value(flag Flag, known bool) (string, bool) {
	p.take(func(w word) bool { return w.text == "=" })
	if known && flag.syntax != asBool {
		return p.take(func(w word) bool { return !dashed(w) })
	}
	value, ok := p.take(func(w word) bool {
		if known {
			_, isBool := asBool.parse(w.text)
			_, isWord := yamlBool(w.text)
			return isBool || isWord
		}
		name, _, hasValue := cutFlag(w.text)
		_, isFlag := resolve(name)
		return !dashed(w) && !isFlag && (!w.first || !hasValue)
	})
	if !ok {
		value = "true"
	}
	return value, true
}

// skipStrays consumes the words that cannot start a flag. They are never shown, as they may be part of a secret.
func (p *argsParser) skipStrays(afterSecret bool) bool {
	stray := func(w word) bool {
		name, _, hasValue := cutFlag(w.text)
		_, isFlag := resolve(name)
		return !w.first && !strings.HasPrefix(w.text, "-") && !isFlag && (afterSecret || !hasValue)
	}
	for found := false; ; found = true {
		if _, ok := p.take(stray); !ok {
			return found
		}
	}
}

// dashed reports whether the word starts as a flag does, which a negative number does not.
func dashed(w word) bool {
	rest, ok := strings.CutPrefix(w.text, "-")
	return ok && (rest == "" || rest[0] < '0' || rest[0] > '9')
}

func validName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '.'
	})
}
