package yamltree

import (
	"bytes"
	"reflect"

	"go.yaml.in/yaml/v3"
)

// Marshal writes plain data as block YAML. Equal data gives equal bytes.
func Marshal(data any) []byte {
	var b bytes.Buffer
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	if err := encoder.Encode(data); err != nil {
		panic(err) // only a channel or a function cannot be written
	}
	return b.Bytes()
}

// Quoted is a string that Marshal writes in quotes, whatever it holds.
type Quoted string

// MarshalYAML implements yaml.Marshaler.
func (q Quoted) MarshalYAML() (any, error) {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(q)}, nil
}

// Equal reports whether two texts hold the same data, however each is laid out.
func Equal(a, b []byte) bool {
	var x, y any
	return yaml.Unmarshal(a, &x) == nil && yaml.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}
