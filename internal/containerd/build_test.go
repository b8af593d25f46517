package containerd

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

func TestWhichBuildsRaiseTheSoftLimit(t *testing.T) {
	for version, want := range map[string]bool{
		"go1.18.10": false, "go1.19": true, "go1.19.8": true, "go1.19.8 X:boringcrypto": true, "go1.19.13": false,
		"go1.20": true, "go1.20.3": true, "go1.20.4": false, "go1.24.4": false, "unknown": false,
	} {
		assert.Equal(t, want, leaksRaisedLimit(version), version)
	}
	assert.False(t, RaisesSoftLimit(rootfs.Host(), os.Args[0]))
	assert.False(t, RaisesSoftLimit(rootfs.Host(), "/no/such/program"))
}
