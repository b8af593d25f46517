package internal_test

import (
	"go/build"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// floors lists the packages from the bottom up. A package may import only those on lower floors.
var floors = [][]string{
	{"diag", "manual", "rlimit", "secret", "sysctl", "wait"},
	{"rootfs", "yamltree"},
	{"containerd", "kubelet", "source", "systemd", "unitfile", "userdata"},
	{"config", "host", "state"},
	{"layout"},
	{"plan", "schema", "hosttest"},
	{"apply", "verify"},
	{"agent"},
	{"pod"},
	{"cli"},
}

// pure lists the packages that decide, and so may not reach the world themselves.
var pure = []string{"config", "kubelet", "plan", "unitfile", "verify"}

func floorOf(name string) int {
	return slices.IndexFunc(floors, func(floor []string) bool { return slices.Contains(floor, name) })
}

func TestImportsGoOneWay(t *testing.T) {
	const ours = "github.com/nodeboot/nodeboot/internal/"
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	for _, entry := range slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !e.IsDir() }) {
		name := entry.Name()
		require.GreaterOrEqual(t, floorOf(name), 0, "%s has no floor", name)
		pkg, err := build.ImportDir(name, 0)
		require.NoError(t, err)
		for _, path := range pkg.Imports {
			if imported, ok := strings.CutPrefix(path, ours); ok {
				assert.Less(t, floorOf(imported), floorOf(name), "%s imports %s", name, imported)
				assert.NotContains(t, []string{"hosttest", "manual"}, imported, "%s imports what is for tests", name)
			}
			if slices.Contains(pure, name) {
				assert.NotContains(t, []string{"os", "os/exec", "net/http", "syscall", ours + "rootfs"}, path, "%s must stay pure", name)
			}
		}
	}
}
