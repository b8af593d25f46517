package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/kubelet"
	"github.com/nodeboot/nodeboot/internal/yamltree"
)

// ShutdownMode says how much a document decides about graceful shutdown.
type ShutdownMode int

// The modes. The zero value is a configuration that says nothing.
const (
	Default   ShutdownMode = iota
	Unmanaged              // leave the kubelet's periods and logind alone
	Enabled                // on, with the host's periods or else the default ones
	Exact                  // these periods; all zero turns it off
)

// Shutdown is the one setting that `shutdown`, kubelet.config and kubelet.args can each give.
type Shutdown struct {
	Mode    ShutdownMode
	Periods kubelet.Periods
}

func (s Shutdown) String() string {
	return [...]string{Default: "default", Unmanaged: unmanaged, Enabled: "enabled", Exact: s.Periods.String()}[s.Mode]
}

// longestPeriod keeps sums far from overflow. No cloud and no operator waits this long.
const longestPeriod = 30 * 24 * time.Hour

// given is one part of the setting, and where the document gave it.
type given[T any] struct {
	value T
	field field
}

// shutdownParts gathers the parts from wherever in a document they stand.
type shutdownParts struct {
	unmanaged       *field
	enabled         *given[bool]
	total, critical *given[time.Duration]
	list            *given[[]kubelet.PriorityPeriod]
	unreadable      bool // a part had an error, so rules about the whole would only add noise
}

func (d *decoder) shutdownSection(f field) {
	if f.Kind == yaml.ScalarNode && !yamltree.IsNull(f.Node) {
		if !strings.EqualFold(f.Value, unmanaged) {
			d.invalid(f, "bad-value", fmt.Sprintf("%q is not a shutdown setting", f.Value),
				"Write the word unmanaged, or keys such as \"gracePeriod: 45s\" or \"enabled: false\" on the lines below.")
			return
		}
		d.shutdown.unmanaged = &f
		d.set(f, KeyInhibitDelayMax, nil)
		return
	}
	before := len(d.problems)
	period := func(slot **given[time.Duration]) func(field) {
		return d.leaf(KeyPeriods, func(f field) {
			if value, ok := d.duration(f); ok {
				d.givePeriod(slot, f, value)
			}
		})
	}
	d.section(f, handlers{
		"enabled": d.leaf(KeyPeriods, func(f field) {
			if value, ok := d.boolean(f); ok {
				d.shutdown.enabled = &given[bool]{value, f}
			}
		}),
		"gracePeriod":             period(&d.shutdown.total),
		"criticalPodsGracePeriod": period(&d.shutdown.critical),
		"byPodPriority":           d.leaf(KeyPeriods, func(f field) { d.giveList(f, d.priorityList(f)) }),
		"inhibitDelayMax": d.leaf(KeyInhibitDelayMax, func(f field) {
			if value, ok := d.duration(f); ok && d.inRange(f, value) {
				d.set(f, KeyInhibitDelayMax, value)
			}
		}),
	})
	d.shutdown.unreadable = d.shutdown.unreadable || d.problems[before:].Failed()
}

func (d *decoder) priorityList(f field) []kubelet.PriorityPeriod {
	var list []kubelet.PriorityPeriod
	d.items(f, func(item field) {
		var entry kubelet.PriorityPeriod
		before, keys := len(d.problems), 0
		d.record(item, handlers{
			"priority": func(f field) {
				keys++
				n, err := strconv.ParseInt(f.Value, 10, 32)
				if err != nil {
					d.invalid(f, "bad-value", fmt.Sprintf("%q is not a pod priority", f.Value), "Write a whole number. System-critical pods have 2000000000.")
				}
				entry.Priority = int32(n)
			},
			"gracePeriod": func(f field) {
				keys++
				entry.Period, _ = d.duration(f)
			},
		})
		if len(d.problems) == before && keys < 2 {
			d.invalid(item, "missing-key", "an entry needs both priority and gracePeriod", "Write it like {priority: 0, gracePeriod: 60s}.")
		}
		if len(d.problems) == before {
			list = append(list, entry)
		}
	})
	return list
}

func (d *decoder) periodFromKubelet(f field, e kubelet.Entry) {
	periods := kubelet.PeriodsOf([]kubelet.Entry{e})
	switch {
	case e.Value == kubelet.Null:
		d.set(f, KeyPeriods, nil)
	case e.Key == kubelet.KeyGracePeriod:
		d.givePeriod(&d.shutdown.total, f, periods.Total)
	case e.Key == kubelet.KeyCriticalPeriod:
		d.givePeriod(&d.shutdown.critical, f, periods.Critical)
	default:
		d.giveList(f, periods.ByPriority)
	}
}

func (d *decoder) inRange(f field, period time.Duration) bool {
	if period == 0 || period >= time.Second && period <= longestPeriod {
		return true
	}
	d.shutdown.unreadable = true
	d.invalid(f, "bad-duration", fmt.Sprintf("%s is out of range", period), "Write 0s, or from 1s to 720h.")
	return false
}

func (d *decoder) givePeriod(slot **given[time.Duration], f field, period time.Duration) {
	if other := *slot; other != nil && other.value != period {
		d.twoValues(f, other.field)
	} else if d.inRange(f, period) {
		*slot = &given[time.Duration]{period, f}
	}
}

func (d *decoder) giveList(f field, list []kubelet.PriorityPeriod) {
	slices.SortStableFunc(list, func(a, b kubelet.PriorityPeriod) int { return cmp.Compare(a.Priority, b.Priority) })
	for i, entry := range list {
		if i > 0 && entry.Priority == list[i-1].Priority {
			d.invalid(f, "bad-value", fmt.Sprintf("priority %d is listed twice", entry.Priority), "Give each priority one period.")
		}
		if d.inRange(f, entry.Period) && entry.Period%time.Second != 0 {
			d.invalid(f, "bad-duration", fmt.Sprintf("%s is not a whole number of seconds", entry.Period), "The kubelet counts these periods in seconds.")
		}
	}
	if other := d.shutdown.list; other != nil && !slices.Equal(other.value, list) {
		d.twoValues(f, other.field)
		return
	}
	d.shutdown.list = &given[[]kubelet.PriorityPeriod]{list, f}
}

func (d *decoder) twoValues(f, other field) {
	d.invalid(f, "shutdown-conflict", fmt.Sprintf("this disagrees with %s on line %d", other.key, other.place.Line),
		"The shutdown periods are one setting: give either the pair or the list, in one place.")
}
