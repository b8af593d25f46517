package host

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseUnit(t *testing.T) {
	text := "[Unit]\r\nA = 1 \r\n# B=2 \\\n[Service]\nC=x \\\n  ; not this\n  y\nD=\nE=z\\\\\nF=" + strings.Repeat("f", 4096)
	assert.Equal(t, []assignment{
		{"Unit", "A", "1", 2},
		{"Service", "C", "x \n\n  y", 5},
		{"Service", "D", "", 8},
		{"Service", "E", `z\\`, 9},
		{"Service", "F", strings.Repeat("f", 4096), 10},
	}, parseUnit(text))
}

func TestSplitWords(t *testing.T) {
	assert.Equal(t, []word{{"a", 0}, {"b c", 0}, {"--d=e f", 1}, {"", 1}, {`g"h`, 3}}, splitWords("a \"b c\"\n--d='e f' ''\n\n g\\\"h"))
}

func TestParseEnvFile(t *testing.T) {
	text := "# A=0\nA=1 2  \r\nB=\"x\n\\\"y\\\" \\$z \\n\"\n\n C = 'a\\b' \nD=one \\\ntwo\nE=it's \"so\"\nF="
	assert.Equal(t, []assignment{
		{name: "A", value: "1 2", line: 2},
		{name: "B", value: "x\n\"y\" $z \\n", line: 3},
		{name: "C", value: `a\b`, line: 6},
		{name: "D", value: "one two", line: 7},
		{name: "E", value: `it's "so"`, line: 9},
		{name: "F", line: 10},
	}, parseEnvFile(text))
}

func TestParseTimeSpan(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"30": 30 * time.Second, "1min 30s": 90 * time.Second, "1.5 h": 90 * time.Minute, "2m500ms": 120500 * time.Millisecond,
		"infinity": Forever, "99999999999w": Forever,
	} {
		got, ok := parseTimeSpan(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "soon", "30 # comment", "-1", `"30"`} {
		_, ok := parseTimeSpan(text)
		assert.False(t, ok, text)
	}
}

// requireWordsSurvive sends words the way that arguments reach the kubelet: through a file, then a variable.
func requireWordsSurvive(t *testing.T, words []string) {
	read := parseEnvFile(EnvLine("ARGS", JoinWords(words)) + "NEXT=1\n")
	require.Len(t, read, 2, "%q", words)
	var got []string
	for _, w := range splitWords(read[0].value) {
		got = append(got, w.text)
	}
	require.Equal(t, words, got)
}

func TestAnyWordsStayThoseWords(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(3, 4)), []rune(" \t\"'\\$`%#;=aé")
	for range 2000 {
		words := make([]string, 1+random.IntN(3))
		for i := range words {
			for range random.IntN(6) {
				words[i] += string(alphabet[random.IntN(len(alphabet))])
			}
		}
		requireWordsSurvive(t, words)
	}
}

func FuzzUnitAndEnvironmentFiles(f *testing.F) {
	f.Add("[Service]\nExecStart=/a \"b c\" \\\n $D\n")
	f.Add("A=\"b\\\n\"'c' d\n# e\n1min 30s")
	f.Add(`{"process": {"rlimits": [{"type": "RLIMIT_NOFILE", "soft": 1}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Count(text, "\n") + 1
		for _, a := range append(parseUnit(text), parseEnvFile(text)...) {
			for _, w := range splitWords(a.value) {
				require.LessOrEqual(t, a.line+w.below, lines)
			}
		}
		if span, ok := parseTimeSpan(text); ok {
			require.GreaterOrEqual(t, span, time.Duration(0))
		}
		pins, _ := ParsePins([]byte(text))
		for _, pin := range pins {
			require.Equal(t, pin.Text, text[pin.Start:pin.End])
		}
		requireWordsSurvive(t, strings.Split(text, "\n"))
	})
}
