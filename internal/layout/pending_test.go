package layout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Otherwise an image would be refused the static CPU policy, for want of the CPU that its bootstrap reserves.
func TestSettingsThatAreYetToBeWrittenArePending(t *testing.T) {
	for name, want := range map[string]bool{"eks-al2023-image": true, "eks-al2023": false} {
		assert.Equal(t, want, wire(t, tree(t, name, nil), 33).Kubelet.Pending, name)
	}
}
