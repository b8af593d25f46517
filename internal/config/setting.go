// Package config decodes nodeboot's documents, checks them, and layers them into settings that know their origin.
package config

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/rlimit"
)

// Keys of settings, and prefixes of their families.
const (
	KeyPeriods         = "shutdown.periods"
	KeyInhibitDelayMax = "shutdown.inhibitDelayMax"
	KeyLayout          = "host.layout"
	KeyVersion         = "host.kubernetesVersion"

	LimitPrefix  = "containerd.limits."
	FieldPrefix  = "kubelet.config."
	FlagPrefix   = "kubelet.args."
	SysctlPrefix = "sysctls."
)

// LimitKey is the key of a resource's limit.
func LimitKey(r rlimit.Resource) string { return LimitPrefix + string(r) }

// Value is what a key is set to: a Limit, Shutdown, Kubelet, Text, time.Duration or kubelet.Version.
type Value interface{ fmt.Stringer }

// Text is a value that nodeboot passes on as it is.
type Text string

func (t Text) String() string { return string(t) }

// Kubelet is the value of one kubelet field or flag. It prints credentials masked.
type Kubelet struct{ kubelet.Entry }

// Masked stands in for a credential.
const Masked = "(hidden)"

func (k Kubelet) String() string {
	if k.Secret() {
		return Masked
	}
	return k.Value.String()
}

// MarshalJSON writes the value as the kubelet's own configuration has it.
func (k Kubelet) MarshalJSON() ([]byte, error) {
	if k.Secret() {
		return json.Marshal(Masked)
	}
	return json.Marshal(k.Value)
}

// Setting is the value of one key, where that came from, and the values beneath it.
// A nil Value is a null: it removes the key, and every key below it, from lower layers.
type Setting struct {
	Key     string
	Value   Value
	Origin  diag.Place
	Shadows []Shadow // nearest first
}

// Shadow is a value that a higher layer overrides.
type Shadow struct {
	Value  Value
	Origin diag.Place
}

// Name is the key as a document has it. The periods are spread over several keys there.
func (s Setting) Name() string {
	if s.Key == KeyPeriods {
		return "shutdown"
	}
	return s.Key
}

// Over returns s with lower, and all that lower shadows, beneath it.
func (s Setting) Over(lower Setting) Setting {
	s.Shadows = slices.Concat(s.Shadows, []Shadow{{lower.Value, lower.Origin}}, lower.Shadows)
	return s
}

// FromKubelet returns the setting that a kubelet field or flag stands for.
func FromKubelet(e kubelet.Entry) Setting {
	s := Setting{Key: FieldPrefix + e.Key, Origin: e.Place}
	if flag, ok := strings.CutPrefix(e.Key, "--"); ok {
		s.Key = FlagPrefix + flag
	}
	if e.Value != kubelet.Null {
		s.Value = Kubelet{e}
	}
	return s
}

// Settings is a list of settings, sorted by key.
type Settings []Setting

// Sort puts the settings in order.
func (ss Settings) Sort() {
	slices.SortStableFunc(ss, func(a, b Setting) int { return strings.Compare(a.Key, b.Key) })
}

// Get returns the value of key and its setting, if it is set.
func Get[T Value](ss Settings, key string) (T, Setting, bool) {
	var s Setting
	if i, ok := slices.BinarySearchFunc(ss, key, func(s Setting, key string) int { return strings.Compare(s.Key, key) }); ok {
		s = ss[i]
	}
	value, ok := s.Value.(T)
	return value, s, ok
}

// Under returns the settings with a value whose keys start with prefix.
func (ss Settings) Under(prefix string) Settings {
	var under Settings
	for _, s := range ss {
		if s.Value != nil && strings.HasPrefix(s.Key, prefix) {
			under = append(under, s)
		}
	}
	return under
}

// KubeletEntries returns the kubelet's fields and flags, apart from the shutdown periods.
func (ss Settings) KubeletEntries() []kubelet.Entry {
	var entries []kubelet.Entry
	for _, s := range ss {
		k, ok := s.Value.(Kubelet)
		// An empty map says nothing once another layer has put keys in it.
		if ok && (k.Value != "{}" || len(ss.Under(s.Key+".")) == 0) {
			entries = append(entries, k.Entry)
		}
	}
	return entries
}
