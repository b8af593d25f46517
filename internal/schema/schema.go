// Package schema describes nodeboot's documents as a JSON Schema, for editors to complete and check them.
//
// It covers keys, types and the form of values. Rules that span keys, or that depend on a kubelet's
// version, are left to the config package.
package schema

import "slices"

// Schema is as much of JSON Schema's draft 7, the one that editors know best, as the documents need.
//
// A value with several forms has several types and no anyOf: each keyword applies to its own type alone,
// and editors then report one plain error instead of one for each form.
type Schema struct {
	Dialect     string   `json:"$schema,omitempty"`
	Title       string   `json:"title,omitempty"`
	Description string   `json:"description,omitempty"`
	Type        []string `json:"type,omitempty"`
	Enum        []any    `json:"enum,omitempty"` // strings, and nil
	Examples    []string `json:"examples,omitempty"`

	Pattern string `json:"pattern,omitempty"`
	Minimum *int64 `json:"minimum,omitempty"`
	Maximum *int64 `json:"maximum,omitempty"`

	Items         *Schema    `json:"items,omitempty"`
	Required      []string   `json:"required,omitempty"`
	Properties    Properties `json:"properties,omitempty"`
	PropertyNames *Schema    `json:"propertyNames,omitempty"`
	Others        any        `json:"additionalProperties,omitempty"` // a Schema, or false
}

// Properties holds the schema of each key of a mapping.
type Properties map[string]Schema

func of(types ...string) Schema { return Schema{Type: types} }

// text takes a number too, which nodeboot reads as it was typed.
func text() Schema { return of("string", "number") }

func matching(pattern string) Schema { return Schema{Type: []string{"string"}, Pattern: pattern} }

func integer(low, high int64) Schema {
	return Schema{Type: []string{"integer"}, Minimum: &low, Maximum: &high}
}

// duration is Go's syntax, in which only 0 needs no unit.
func duration() Schema {
	s := integer(0, 0).or("string")
	s.Pattern = `^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$`
	return s
}

func oneOf(choices ...string) Schema {
	s := of("string")
	for _, choice := range choices {
		s.Enum = append(s.Enum, choice)
	}
	return s
}

func listOf(item Schema) Schema { return Schema{Type: []string{"array"}, Items: &item} }

func mapOf(value Schema) Schema { return Schema{Type: []string{"object"}, Others: value.or("null")} }

// section is a mapping whose keys are all known, and each optional or null.
func section(keys Properties) Schema {
	s := Schema{Type: []string{"object"}, Properties: Properties{}, Others: false}
	for name, value := range keys {
		s.Properties[name] = value.or("null")
	}
	return s
}

// require adds a key that must have a value.
func (s Schema) require(name string, value Schema) Schema {
	s.Properties[name] = value
	s.Required = append(s.Required, name)
	return s
}

// or allows one more type.
func (s Schema) or(other string) Schema {
	s.Type = append(slices.Clip(s.Type), other)
	if other == "null" && s.Enum != nil {
		s.Enum = append(slices.Clip(s.Enum), nil)
	}
	return s
}

// about sets what an editor shows, and the values that it offers.
func (s Schema) about(description string, examples ...string) Schema {
	s.Description, s.Examples = description, examples
	return s
}
