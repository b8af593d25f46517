// Package sysctl knows how kernel parameters are named and how their values compare.
package sysctl

import "strings"

// Name is a parameter in dotted form. A dot inside a part, as in the interface eth0.100, is written as a slash.
type Name string

// NrOpen is the ceiling of every hard nofile limit.
const NrOpen Name = "fs.nr_open"

// ParseName accepts the dotted and the slashed form. It refuses globs and all else that
// sysctl.d would read as more than a name, or that would lead out of /proc/sys.
func ParseName(typed string) (Name, bool) {
	first := strings.IndexAny(typed, "./")
	if first < 0 || typed[0] == '-' {
		return "", false
	}
	if typed[first] == '/' {
		typed = swapSeparators(typed)
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(typed, "/", "."), ".") {
		if part == "" || strings.ContainsFunc(part, outsideNames) {
			return "", false
		}
	}
	return Name(typed), true
}

func outsideNames(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

// Path is the file that holds the parameter's live value.
func (n Name) Path() string { return "/proc/sys/" + swapSeparators(string(n)) }

func swapSeparators(s string) string { return strings.NewReplacer(".", "/", "/", ".").Replace(s) }

// Normal returns value with single spaces between its words: the kernel prints tabs where people type spaces.
func Normal(value string) string { return strings.Join(strings.Fields(value), " ") }
