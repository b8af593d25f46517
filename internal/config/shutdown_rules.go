package config

import (
	"fmt"
	"time"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/kubelet"
)

// settleShutdown checks the parts against each other, and makes one setting of them.
func (d *decoder) settleShutdown() {
	parts := d.shutdown
	periods, at := parts.periods()
	switch {
	case parts.unreadable:
	case at == nil && parts.unmanaged != nil:
		d.set(*parts.unmanaged, KeyPeriods, Shutdown{Mode: Unmanaged})
	case at == nil && parts.enabled != nil && parts.enabled.value:
		d.set(parts.enabled.field, KeyPeriods, Shutdown{Mode: Enabled})
	case at == nil && parts.enabled != nil:
		d.set(parts.enabled.field, KeyPeriods, Shutdown{Mode: Exact})
	case at != nil && d.consistent(periods, *at):
		d.set(*at, KeyPeriods, Shutdown{Mode: Exact, Periods: periods})
	}
}

// periods returns the periods that were given, and the field that leads them, or nil if there are none.
func (p shutdownParts) periods() (periods kubelet.Periods, at *field) {
	if p.critical != nil {
		at = &p.critical.field
	}
	if p.total != nil {
		at, periods.Total = &p.total.field, p.total.value
		periods.Critical = (periods.Total / 3).Truncate(time.Second)
	}
	if p.critical != nil {
		periods.Critical = p.critical.value
	}
	if p.list != nil && len(p.list.value) > 0 {
		at, periods.ByPriority = &p.list.field, p.list.value
	}
	return periods, at
}

func (d *decoder) consistent(periods kubelet.Periods, at field) bool {
	switch parts := d.shutdown; {
	case parts.unmanaged != nil:
		d.twoValues(at, *parts.unmanaged)
	case parts.critical != nil && parts.total == nil && (periods.Critical > 0 || periods.ByPriority == nil):
		d.invalid(parts.critical.field, "critical-alone", "a critical period is given without the whole grace period",
			"The critical period is part of the total. Give gracePeriod in the same document.")
	case periods.ByPriority != nil && periods.Total > 0:
		d.twoValues(at, parts.total.field)
	case periods.Critical > periods.Total:
		total, critical := diag.Seconds(periods.Total), diag.Seconds(periods.Critical)
		d.invalid(parts.critical.field, "critical-above-total",
			fmt.Sprintf("the critical period (%s) is longer than the whole grace period (%s)", critical, total),
			fmt.Sprintf("The critical period is part of the total. For %s plus %s, set the total to %s.", total, critical, diag.Seconds(periods.Total+periods.Critical)))
	case parts.enabled != nil && !parts.enabled.value:
		d.invalid(at, "shutdown-conflict", fmt.Sprintf("a period is given, but line %d has \"enabled: false\"", parts.enabled.field.place.Line),
			"Remove the period to turn graceful shutdown off, or remove \"enabled: false\" to use it.")
	case parts.enabled != nil && periods.Need() == 0:
		d.invalid(at, "shutdown-conflict", fmt.Sprintf("a period of 0s turns graceful shutdown off, but line %d has \"enabled: true\"", parts.enabled.field.place.Line),
			"Give a period of at least 1s, or write \"enabled: false\" alone.")
	default:
		return true
	}
	return false
}
