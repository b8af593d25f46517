package containerd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"github.com/prometheus/procfs"

	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// procTable is /proc, and the processes that it listed at one moment.
type procTable struct {
	dir string
	all procfs.Procs
}

// member is a process in a container's cgroup.
type member struct {
	Process
	limits rlimit.Set
}

func openProc(root rootfs.Root) (procTable, error) {
	dir, err := root.Resolve("/proc")
	if err != nil {
		return procTable{}, err
	}
	proc, err := procfs.NewFS(dir)
	if err != nil {
		return procTable{}, err
	}
	all, err := proc.AllProcs()
	sort.Sort(all)
	return procTable{dir, all}, err
}

func (t procTable) path(p procfs.Proc, name ...string) string {
	return filepath.Join(t.dir, strconv.Itoa(p.PID), filepath.Join(name...))
}

// each visits every process. One that exits meanwhile is no error.
func (t procTable) each(ctx context.Context, visit func(procfs.Proc) error) error {
	for _, p := range t.all {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := visit(p); err != nil && !gone(err) {
			return fmt.Errorf("reading process %d: %w", p.PID, err)
		}
	}
	return nil
}

func gone(err error) bool { return rootfs.IsMissing(err) || errors.Is(err, syscall.ESRCH) }

// members returns the processes of each record, by its ID.
func (t procTable) members(ctx context.Context, records []record) (map[string][]member, error) {
	ids := make(map[string]bool, len(records))
	for _, r := range records {
		ids[r.id] = true
	}
	members := map[string][]member{}
	err := t.each(ctx, func(p procfs.Proc) error {
		cgroups, err := os.ReadFile(t.path(p, "cgroup"))
		if err != nil {
			return err
		}
		id := owner(string(cgroups), ids)
		if id == "" {
			return nil
		}
		m, err := t.member(p)
		if err == nil {
			members[id] = append(members[id], m)
		}
		return err
	})
	return members, err
}

// shimIDs returns the ID that each of runc's shims was started for. Other runtimes give every container its own.
func (t procTable) shimIDs() map[string]bool {
	ids := map[string]bool{}
	for _, p := range t.all {
		if comm, _ := p.Comm(); comm != "containerd-shim" {
			continue
		}
		argv, _ := p.CmdLine()
		if i := slices.Index(argv, "-id"); i > 0 && i+1 < len(argv) && filepath.Base(argv[0]) == "containerd-shim-runc-v2" {
			ids[argv[i+1]] = true
		}
	}
	return ids
}

// owner finds a container's ID in the content of /proc/PID/cgroup. Every cgroup driver puts the ID
// in the path, so this needs no knowledge of v1, v2, sub-cgroups or where they are mounted.
func owner(cgroups string, ids map[string]bool) string {
	for word := range strings.FieldsFuncSeq(cgroups, func(r rune) bool { return strings.ContainsRune("/:-.\n", r) }) {
		if ids[word] {
			return word
		}
	}
	return ""
}

func (t procTable) member(p procfs.Proc) (member, error) {
	table, err := os.ReadFile(t.path(p, "limits"))
	if err != nil {
		return member{}, err
	}
	limits := rlimit.ParseProc(string(table))
	if len(limits) == 0 {
		return member{}, syscall.ESRCH // the kernel prints nothing for a process on its way out
	}
	comm, err := p.Comm()
	if err != nil {
		return member{}, err
	}
	open, err := p.FileDescriptorsLen()
	return member{Process{PID: p.PID, Command: printable(comm), NoFile: limits[rlimit.NoFile], Open: open}, limits}, err
}

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, s)
}
