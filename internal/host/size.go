package host

import (
	"fmt"
	"strings"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// Memory returns a line of /proc/meminfo, such as MemTotal, in bytes. It is 0 for a tree with no /proc.
func Memory(r *rootfs.Reader, name string) int64 {
	var kiB int64
	_, rest, _ := strings.Cut("\n"+r.Text("/proc/meminfo"), "\n"+name+":")
	_, _ = fmt.Sscan(rest, &kiB)
	return kiB << 10
}

// CPUs counts the logical CPUs that are online. It is 0 for a tree with no /sys.
func CPUs(r *rootfs.Reader) (count int64) {
	for span := range strings.SplitSeq(r.Value("/sys/devices/system/cpu/online"), ",") {
		var first, last int64
		if n, _ := fmt.Sscanf(span, "%d-%d", &first, &last); n > 0 {
			count += max(last-first, 0) + 1
		}
	}
	return count
}
