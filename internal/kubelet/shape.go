package kubelet

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/kubelet/config/v1beta1"
)

// Kind is the sort of value that a field takes.
type Kind int

// The kinds.
const (
	KindString Kind = iota
	KindBool
	KindInt
	KindFloat
	KindDuration
	KindDurationOrNanos
	KindQuantity
	KindList
	KindMap
	KindStruct
)

// Shape is the JSON form of one of KubeletConfiguration's types.
type Shape struct {
	Kind      Kind
	Min, Max  int64             // of an int
	Elem      *Shape            // of a list or map
	Fields    map[string]*Shape // of a struct
	pointer   bool
	omitEmpty bool
}

var configShape = sync.OnceValue(ConfigShape)

// ConfigShape returns the shape of Newest's KubeletConfiguration, without apiVersion and kind.
func ConfigShape() *Shape {
	root := shapeOf(reflect.TypeFor[v1beta1.KubeletConfiguration]())
	delete(root.Fields, "apiVersion")
	delete(root.Fields, "kind")
	return root
}

func shapeOf(t reflect.Type) *Shape {
	switch t {
	case reflect.TypeFor[metav1.Duration]():
		return &Shape{Kind: KindDuration}
	case reflect.TypeFor[logsapi.TimeOrMetaDuration]():
		return &Shape{Kind: KindDurationOrNanos}
	case reflect.TypeFor[resource.Quantity](), reflect.TypeFor[resource.QuantityValue]():
		return &Shape{Kind: KindQuantity}
	case reflect.TypeFor[metav1.Time]():
		return &Shape{Kind: KindString}
	}
	switch t.Kind() {
	case reflect.Pointer:
		s := shapeOf(t.Elem())
		s.pointer = true
		return s
	case reflect.Bool:
		return &Shape{Kind: KindBool}
	case reflect.Int32, reflect.Int64:
		return &Shape{Kind: KindInt, Min: -1 << (t.Bits() - 1), Max: 1<<(t.Bits()-1) - 1}
	case reflect.Uint32:
		return &Shape{Kind: KindInt, Max: 1<<t.Bits() - 1}
	case reflect.Float64:
		return &Shape{Kind: KindFloat}
	case reflect.Slice:
		return &Shape{Kind: KindList, Elem: shapeOf(t.Elem())}
	case reflect.Map:
		return &Shape{Kind: KindMap, Elem: shapeOf(t.Elem())}
	case reflect.Struct:
		return structShape(t)
	default:
		return &Shape{Kind: KindString}
	}
}

func structShape(t reflect.Type) *Shape {
	s := &Shape{Kind: KindStruct, Fields: map[string]*Shape{}}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := shapeOf(field.Type)
		if name == "" {
			maps.Copy(s.Fields, inner.Fields)
			continue
		}
		inner.omitEmpty = strings.Contains(options, "omitempty")
		s.Fields[name] = inner
	}
	return s
}

// child returns the shape of a struct's field or a map's value, or nil.
func (s *Shape) child(name string) *Shape {
	if s.Kind == KindMap {
		return s.Elem
	}
	return s.Fields[name]
}

func (s *Shape) nested() bool { return s != nil && (s.Kind == KindStruct || s.Kind == KindMap) }

func (s *Shape) fieldNames() []string { return slices.Sorted(maps.Keys(s.Fields)) }

// locate splits a key into its path, and returns the shape at its end, or nil for an unknown field.
// It takes the types to do so, as a map's keys may have dots of their own.
func locate(key string) ([]string, *Shape) {
	var path []string
	for s := configShape(); ; {
		name, rest, more := strings.Cut(key, ".")
		if !more || s.Kind == KindMap || !s.child(name).nested() {
			return append(path, key), s.child(key)
		}
		path, s, key = append(path, name), s.child(name), rest
	}
}

func shapeAt(key string) *Shape {
	_, s := locate(key)
	return s
}

// FieldKeys returns the key of every field in Newest that is not a struct, sorted.
func FieldKeys() []string { return slices.Clone(fieldKeys()) }

var fieldKeys = sync.OnceValue(func() []string { return keysOf(configShape(), "") })

func keysOf(s *Shape, prefix string) []string {
	var keys []string
	for _, name := range s.fieldNames() {
		if field := s.Fields[name]; field.Kind == KindStruct {
			keys = append(keys, keysOf(field, prefix+name+".")...)
		} else {
			keys = append(keys, prefix+name)
		}
	}
	return keys
}
