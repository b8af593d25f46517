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
	build, err := readBuild(root, program)
	return err == nil && leaksRaisedLimit(build.GoVersion)
}

// Major returns 1 or 2 for the containerd at this path, by its import path, or 0 if there is no telling.
func Major(root rootfs.Root, program string) int {
	switch build, err := readBuild(root, program); {
	case err != nil:
		return 0
	case strings.Contains(build.Path, "/v2/"):
		return 2
	}
	return 1
}

func readBuild(root rootfs.Root, program string) (*buildinfo.BuildInfo, error) {
	path, err := root.Resolve(program)
	if err != nil {
		return nil, err
	}
	return buildinfo.ReadFile(path)
}

// Go 1.19 began to raise a program's own soft limit, and only later to lower it again for its children.
func leaksRaisedLimit(goVersion string) bool {
	goVersion, _, _ = strings.Cut(goVersion, " ") // experiments follow
	within := func(first, fixed string) bool {
		return version.Compare(goVersion, first) >= 0 && version.Compare(goVersion, fixed) < 0
	}
	return within("go1.19", "go1.19.9") || within("go1.20", "go1.20.4")
}
