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

type kind int

const (
	kindString kind = iota
	kindBool
	kindInt
	kindFloat
	kindDuration
	kindDurationOrNanos
	kindQuantity
	kindList
	kindMap
	kindStruct
)

// shape is the JSON form of one of KubeletConfiguration's types.
type shape struct {
	kind      kind
	min, max  int64             // of an int
	elem      *shape            // of a list or map
	fields    map[string]*shape // of a struct
	pointer   bool
	omitEmpty bool
}

var configShape = sync.OnceValue(func() *shape {
	root := shapeOf(reflect.TypeFor[v1beta1.KubeletConfiguration]())
	delete(root.fields, "apiVersion")
	delete(root.fields, "kind")
	return root
})

func shapeOf(t reflect.Type) *shape {
	switch t {
	case reflect.TypeFor[metav1.Duration]():
		return &shape{kind: kindDuration}
	case reflect.TypeFor[logsapi.TimeOrMetaDuration]():
		return &shape{kind: kindDurationOrNanos}
	case reflect.TypeFor[resource.Quantity](), reflect.TypeFor[resource.QuantityValue]():
		return &shape{kind: kindQuantity}
	case reflect.TypeFor[metav1.Time]():
		return &shape{kind: kindString}
	}
	switch t.Kind() {
	case reflect.Pointer:
		s := shapeOf(t.Elem())
		s.pointer = true
		return s
	case reflect.Bool:
		return &shape{kind: kindBool}
	case reflect.Int32, reflect.Int64:
		return &shape{kind: kindInt, min: -1 << (t.Bits() - 1), max: 1<<(t.Bits()-1) - 1}
	case reflect.Uint32:
		return &shape{kind: kindInt, max: 1<<t.Bits() - 1}
	case reflect.Float64:
		return &shape{kind: kindFloat}
	case reflect.Slice:
		return &shape{kind: kindList, elem: shapeOf(t.Elem())}
	case reflect.Map:
		return &shape{kind: kindMap, elem: shapeOf(t.Elem())}
	case reflect.Struct:
		return structShape(t)
	default:
		return &shape{kind: kindString}
	}
}

func structShape(t reflect.Type) *shape {
	s := &shape{kind: kindStruct, fields: map[string]*shape{}}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := shapeOf(field.Type)
		if name == "" {
			maps.Copy(s.fields, inner.fields)
			continue
		}
		inner.omitEmpty = strings.Contains(options, "omitempty")
		s.fields[name] = inner
	}
	return s
}

// child returns the shape of a struct's field or a map's value, or nil.
func (s *shape) child(name string) *shape {
	if s.kind == kindMap {
		return s.elem
	}
	return s.fields[name]
}

func (s *shape) nested() bool { return s != nil && (s.kind == kindStruct || s.kind == kindMap) }

func (s *shape) fieldNames() []string { return slices.Sorted(maps.Keys(s.fields)) }

// locate splits a key into its path, and returns the shape at its end, or nil for an unknown field.
// It takes the types to do so, as a map's keys may have dots of their own.
func locate(key string) ([]string, *shape) {
	var path []string
	for s := configShape(); ; {
		name, rest, more := strings.Cut(key, ".")
		if !more || s.kind == kindMap || !s.child(name).nested() {
			return append(path, key), s.child(key)
		}
		path, s, key = append(path, name), s.child(name), rest
	}
}

func shapeAt(key string) *shape {
	_, s := locate(key)
	return s
}

// FieldKeys returns the key of every field in Newest that is not a struct, sorted.
func FieldKeys() []string { return slices.Clone(fieldKeys()) }

var fieldKeys = sync.OnceValue(func() []string { return keysOf(configShape(), "") })

func keysOf(s *shape, prefix string) []string {
	var keys []string
	for _, name := range s.fieldNames() {
		if field := s.fields[name]; field.kind == kindStruct {
			keys = append(keys, keysOf(field, prefix+name+".")...)
		} else {
			keys = append(keys, prefix+name)
		}
	}
	return keys
}
