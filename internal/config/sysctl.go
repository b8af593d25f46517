package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/nodeboot/nodeboot/internal/sysctl"
)

func (d *decoder) sysctls(f field) {
	if d.removes(f, f.key) {
		return
	}
	d.doc.Settings = slices.Grow(d.doc.Settings, len(f.Content)/2)
	d.pairs(f, func(typed string, f field) {
		name, ok := sysctl.ParseName(typed)
		if !ok {
			d.invalid(f, "bad-sysctl", "not the name of a sysctl", "Write the whole name with its dots, like \"fs.inotify.max_user_instances: 8192\".")
			return
		}
		key := SysctlPrefix + string(name)
		d.leaf(key, func(f field) { d.sysctlValue(key, f) })(f)
	})
}

func (d *decoder) sysctlValue(key string, f field) {
	text, ok := d.text(f)
	switch {
	case !ok:
	case f.Tag == "!!bool":
		d.invalid(f, "bad-sysctl", fmt.Sprintf("the kernel does not take %s", text), "Write 1 for true and 0 for false.")
	case strings.ContainsFunc(text, func(r rune) bool { return r != '\t' && !unicode.IsPrint(r) }):
		d.invalid(f, "bad-sysctl", "the value has a line break or another unprintable character", "Write the value on one line.")
	default:
		d.set(f, key, Text(sysctl.Normal(text)))
	}
}

// SysctlName returns the kernel parameter that a setting under SysctlPrefix is about.
func (s Setting) SysctlName() sysctl.Name {
	return sysctl.Name(strings.TrimPrefix(s.Key, SysctlPrefix))
}
