package state

import (
	"maps"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
)

// Handover is one set of values that nodeboot gave to a program that copies them into files of its own.
// It is how nodeboot knows them again there, and what they hide.
type Handover struct {
	// Fields holds the kubelet's fields by key. Was is empty for one that was not set.
	Fields map[string]Original `json:"fields,omitempty"`
	// Args says how often each flag is on the kubelet's command line once it has been copied.
	Args map[string]int `json:"args,omitempty"`
	// Pins replace WasPins in the base runtime spec.
	Pins    []specs.POSIXRlimit `json:"pins,omitempty"`
	WasPins []specs.POSIXRlimit `json:"wasPins,omitempty"`
}

// Equal reports whether two handovers say the same.
func (h Handover) Equal(other Handover) bool {
	return maps.Equal(h.Fields, other.Fields) && maps.Equal(h.Args, other.Args) &&
		slices.Equal(h.Pins, other.Pins) && slices.Equal(h.WasPins, other.WasPins)
}
