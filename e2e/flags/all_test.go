//go:build e2e && e2e_all

package flags_test

import "testing"

// These are the other versions that the harness has builds of. 1.26 to 1.28, and those after 1.34, go untested.
func TestTablesOnOtherVersions(t *testing.T) {
	compare(t, "1.21", "1.22", "1.23", "1.24", "1.31", "1.32", "1.33")
}
