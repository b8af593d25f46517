package rlimit

import (
	"strconv"
	"strings"
)

// ParseProc reads the content of /proc/PID/limits.
func ParseProc(table string) Set {
	labels := map[Resource]string{
		NoFile: "Max open files", MemLock: "Max locked memory", NProc: "Max processes",
		Core: "Max core file size", Stack: "Max stack size",
	}
	set := Set{}
	for resource, label := range labels {
		_, rest, _ := strings.Cut(table, label)
		row, _, _ := strings.Cut(rest, "\n")
		if columns := strings.Fields(row); len(columns) >= 2 {
			set[resource] = Limit{procAmount(columns[0]), procAmount(columns[1])}
		}
	}
	return set
}

func procAmount(column string) Amount {
	n, err := strconv.ParseUint(column, 10, 64)
	if err != nil {
		return Infinity // the kernel prints "unlimited"
	}
	return Amount(n)
}
