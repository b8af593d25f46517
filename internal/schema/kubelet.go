package schema

import (
	"math"
	"strings"

	"github.com/nodeboot/nodeboot/internal/kubelet"
)

func kubeletConfig() Schema {
	s := field("", kubelet.ConfigShape())
	// A whole file can be pasted.
	s.Properties["apiVersion"] = oneOf(kubelet.ConfigAPIVersion)
	s.Properties["kind"] = oneOf(kubelet.ConfigKind)
	return s.about("Any field of KubeletConfiguration, up to kubelet " + kubelet.Newest.String() + ".")
}

// field returns the schema of the kubelet's field with this dotted key.
func field(key string, shape *kubelet.Shape) Schema {
	switch shape.Kind {
	case kubelet.KindStruct:
		keys := Properties{}
		for name, inner := range shape.Fields {
			innerKey := strings.TrimPrefix(key+"."+name, ".")
			keys[name] = field(innerKey, inner).about(history(innerKey))
		}
		return section(keys)
	case kubelet.KindMap:
		return mapField(key, shape)
	case kubelet.KindList:
		if choices := kubelet.Choices(key); choices != nil {
			return listOf(oneOf(choices...))
		}
		return listOf(field(key, shape.Elem))
	case kubelet.KindBool:
		return of("boolean")
	case kubelet.KindInt:
		return integerField(shape.Range(key))
	case kubelet.KindFloat:
		return of("number")
	case kubelet.KindDuration:
		return duration()
	case kubelet.KindDurationOrNanos:
		return matching(duration().Pattern).or("integer")
	default:
		if choices := kubelet.Choices(key); choices != nil {
			return oneOf(append(choices, "")...) // generated files write an unset field so
		}
		return text()
	}
}

func mapField(key string, shape *kubelet.Shape) Schema {
	value, names := field(key, shape.Elem), kubelet.MapKeys(key)
	if names == nil {
		return mapOf(value)
	}
	keys := Properties{}
	for _, name := range names {
		keys[name] = value
	}
	return section(keys)
}

// integerField leaves out the bounds of 64 bits, which editors would round.
func integerField(low, high int64) Schema {
	s := integer(low, high)
	if low == math.MinInt64 {
		s.Minimum = nil
	}
	if high == math.MaxInt64 {
		s.Maximum = nil
	}
	return s
}

// history names a field's flag, and the kubelet that it needs.
func history(key string) string {
	var notes []string
	if flag, ok := kubelet.FlagSetting(key); ok && flag.Field == key && flag.Removed == 0 {
		notes = append(notes, "The field behind --"+flag.Name+".")
	}
	if since := kubelet.FieldSince(key); since != 0 {
		notes = append(notes, "Needs kubelet "+since.String()+".")
	}
	return strings.Join(notes, " ")
}
