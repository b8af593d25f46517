package containerd

import (
	"debug/buildinfo"
	"go/version"
	"strings"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// RaisesSoftLimit reports whether the containerd at this path gives containers a soft nofile equal
// to the hard one, whatever its unit says. Debian 12's does. The program is read, never run.
func RaisesSoftLimit(root rootfs.Root, program string) bool {
	path, err := root.Resolve(program)
	if err != nil {
		return false
	}
	build, err := buildinfo.ReadFile(path)
	return err == nil && leaksRaisedLimit(build.GoVersion)
}

// Go 1.19 began to raise a program's own soft limit, and only later to lower it again for its children.
func leaksRaisedLimit(goVersion string) bool {
	goVersion, _, _ = strings.Cut(goVersion, " ") // experiments follow
	within := func(first, fixed string) bool {
		return version.Compare(goVersion, first) >= 0 && version.Compare(goVersion, fixed) < 0
	}
	return within("go1.19", "go1.19.9") || within("go1.20", "go1.20.4")
}
