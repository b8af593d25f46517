package host

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nodeboot/nodeboot/internal/rlimit"
)

// Pin is one entry of process.rlimits in a base runtime spec. It beats the limit that containerd would pass on.
type Pin struct {
	rlimit.Limit
	Text       string // the entry as it is written
	Start, End int    // its bytes in the file, so that it can be replaced and nothing else
	Line       int
}

// ParsePins returns the limits that a base runtime spec pins.
func ParsePins(spec []byte) (map[rlimit.Resource]Pin, error) {
	if !json.Valid(spec) {
		return nil, errors.New("it is not valid JSON")
	}
	pins := map[rlimit.Resource]Pin{}
	decoder := json.NewDecoder(bytes.NewReader(spec))
	if !seek(decoder, "process") || !seek(decoder, "rlimits") || !opens(decoder, '[') {
		return pins, nil
	}
	for decoder.More() {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return nil, err
		}
		resource, limit, err := ParsePin(string(raw))
		if err != nil {
			return nil, err
		}
		if slices.Contains(rlimit.Resources(), resource) {
			end := int(decoder.InputOffset())
			start := end - len(raw)
			pins[resource] = Pin{limit, string(raw), start, end, 1 + bytes.Count(spec[:start], []byte("\n"))}
		}
	}
	return pins, nil
}

// ParsePin reads one entry.
func ParsePin(text string) (rlimit.Resource, rlimit.Limit, error) {
	var entry struct {
		Type string `json:"type"`
		rlimit.Limit
	}
	if err := json.Unmarshal([]byte(text), &entry); err != nil {
		return "", rlimit.Limit{}, fmt.Errorf("an entry of process.rlimits: %w", err)
	}
	return rlimit.FromOCIType(entry.Type), entry.Limit, nil
}

// seek enters the next object and stops before the value of key.
func seek(decoder *json.Decoder, key string) bool {
	if !opens(decoder, '{') {
		return false
	}
	for decoder.More() {
		if name, _ := decoder.Token(); name == key {
			return true
		}
		if decoder.Decode(new(json.RawMessage)) != nil {
			break
		}
	}
	return false
}

func opens(decoder *json.Decoder, delimiter json.Delim) bool {
	token, _ := decoder.Token()
	return token == delimiter
}
