// Package rlimit names the resource limits that nodeboot manages, and their values.
package rlimit

import (
	"math"
	"strconv"
	"strings"
)

// Resource is a kind of limit, by its name in the configuration.
type Resource string

// The managed resources.
const (
	NoFile  Resource = "nofile"
	MemLock Resource = "memlock"
	NProc   Resource = "nproc"
	Core    Resource = "core"
	Stack   Resource = "stack"
)

// Resources lists the managed resources in the order that files and reports show them.
func Resources() []Resource { return []Resource{NoFile, MemLock, NProc, Core, Stack} }

// IsSize reports whether the resource is counted in bytes.
func (r Resource) IsSize() bool { return r == MemLock || r == Core || r == Stack }

// Directive is the resource's name in a systemd unit.
func (r Resource) Directive() string { return "Limit" + strings.ToUpper(string(r)) }

// OCIType is the resource's name in a runtime spec.
func (r Resource) OCIType() string { return "RLIMIT_" + strings.ToUpper(string(r)) }

// FromOCIType is the reverse of OCIType. The result need not be a managed resource.
func FromOCIType(name string) Resource {
	return Resource(strings.ToLower(strings.TrimPrefix(name, "RLIMIT_")))
}

// Amount is one side of a limit.
type Amount uint64

const (
	// Infinity is the kernel's RLIM_INFINITY.
	Infinity Amount = math.MaxUint64
	// DefaultNrOpen is the kernel's own fs.nr_open, the ceiling of a hard nofile.
	DefaultNrOpen Amount = 1 << 20
	// MaxNrOpen is the most that fs.nr_open can be raised to.
	MaxNrOpen Amount = 2147483584
)

func (a Amount) String() string {
	if a == Infinity {
		return "infinity"
	}
	return strconv.FormatUint(uint64(a), 10)
}

// Limit is what a process gets (Soft), and how far it may raise that itself (Hard).
type Limit struct {
	Soft Amount `json:"soft"`
	Hard Amount `json:"hard"`
}

// High is the nofile limit that containerd 1.x gave pods on most hosts.
func High() Limit { return Limit{DefaultNrOpen, DefaultNrOpen} }

// Systemd is the nofile limit of a unit that sets none, and so what containerd 2 gives pods.
func Systemd() Limit { return Limit{1024, 524288} }

func (l Limit) String() string { return l.Soft.String() + ":" + l.Hard.String() }

// Clamp returns the limit with neither side above ceiling.
func (l Limit) Clamp(ceiling Amount) Limit { return Limit{min(l.Soft, ceiling), min(l.Hard, ceiling)} }

// Set holds a limit for some of the resources.
type Set map[Resource]Limit

func (s Set) String() string {
	var parts []string
	for _, r := range Resources() {
		if l, ok := s[r]; ok {
			parts = append(parts, string(r)+" "+l.String())
		}
	}
	return strings.Join(parts, ", ")
}
