package kubelet

import (
	"fmt"
	"math"
	"strings"

	"go.yaml.in/yaml/v3"
)

// yamlBool reads the booleans of YAML 1.1, which is what the kubelet speaks.
func yamlBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on":
		return true, true
	case "false", "no", "n", "off":
		return false, true
	}
	return false, false
}

// untyped returns a scalar as the kubelet's YAML reader sees it: a bool, an int64, a float64 or a string.
func untyped(node *yaml.Node) any {
	tag := node.ShortTag()
	if b, ok := yamlBool(node.Value); ok && (node.Style == 0 || tag == "!!bool") {
		return b
	}
	var n int64
	if tag == "!!int" && node.Decode(&n) == nil {
		return n
	}
	var f float64
	if tag != "!!int" && tag != "!!float" || node.Decode(&f) != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return node.Value
	}
	if f == math.Trunc(f) && math.Abs(f) < 1<<53 {
		return int64(f)
	}
	return f
}

// scalar converts a node to the shape's type. Any scalar will do for a string, and keeps its spelling.
func (s *Shape) scalar(node *yaml.Node) (any, bool) {
	if node.Kind != yaml.ScalarNode {
		return nil, false
	}
	value := untyped(node)
	n, isInt := value.(int64)
	switch s.Kind {
	case KindString:
		return node.Value, true
	case KindBool:
		_, ok := value.(bool)
		return value, ok
	case KindInt:
		return n, isInt && n >= s.Min && n <= s.Max
	case KindFloat:
		_, ok := value.(float64)
		return value, ok || isInt
	case KindDuration:
		return asDuration.parse(node.Value)
	case KindDurationOrNanos:
		if isInt {
			return n, true
		}
		return asDuration.parse(node.Value)
	case KindQuantity:
		return asQuantity.parse(node.Value)
	default:
		return nil, false
	}
}

// mismatch says why a node does not fit the shape, and how to mend that.
func (s *Shape) mismatch(node *yaml.Node, secret bool) (cause, fix string) {
	got := fmt.Sprintf("%.60q", node.Value)
	switch {
	case node.Kind == yaml.MappingNode:
		got = "a mapping"
	case node.Kind == yaml.SequenceNode:
		got = "a list"
	case secret:
		got = "the value"
	}
	want, example := s.describe()
	fix = "Write it like " + example + "."
	if _, fits := s.scalar(&yaml.Node{Kind: node.Kind, Value: node.Value}); fits {
		fix = "Remove the quotes."
	}
	return got + " is not " + want, fix
}

func (s *Shape) describe() (want, example string) {
	switch s.Kind {
	case KindBool:
		return "true or false", "true"
	case KindInt:
		return "a whole number that fits this field", "58"
	case KindFloat:
		return "a number", "0.9"
	case KindDuration, KindDurationOrNanos:
		return "a duration", "45s or 2m30s, with a unit"
	case KindQuantity:
		return "a quantity", "500Mi or 1G"
	case KindList:
		return "a list", "[first, second]"
	case KindMap:
		return "a mapping", "{key: value}"
	case KindStruct:
		return "a mapping", "{" + s.fieldNames()[0] + ": ...}"
	default:
		return "text", `"this", in quotes`
	}
}
