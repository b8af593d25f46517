package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/rlimit"
)

const unmanaged = "unmanaged"

// Limit is what a document asks for one resource.
type Limit struct {
	rlimit.Limit
	Unmanaged bool // leave the host's own limit, and apply no default
}

func (l Limit) String() string {
	if l.Unmanaged {
		return unmanaged
	}
	return l.Limit.String()
}

// ParseLimit reads a limit written as one word: an amount, SOFT:HARD, or for nofile a name.
func ParseLimit(r rlimit.Resource, text string) (rlimit.Limit, error) {
	if r == rlimit.NoFile {
		switch strings.ToLower(text) {
		case "high":
			return rlimit.High(), nil
		case "systemd":
			return rlimit.Systemd(), nil
		}
	}
	soft, hard, isPair := strings.Cut(text, ":")
	if !isPair {
		hard = soft
	}
	return parsePair(r, soft, hard)
}

// LimitForms says how a limit of this resource can be written.
func LimitForms(r rlimit.Resource) string {
	switch {
	case r == rlimit.NoFile:
		return `Write a whole number, "SOFT:HARD" with soft at most hard, infinity, high or systemd.`
	case r.IsSize():
		return `Write bytes or a size in Ki, Mi, Gi or Ti (64Mi), "SOFT:HARD" with soft at most hard, or infinity.`
	default:
		return `Write a whole number, "SOFT:HARD" with soft at most hard, or infinity.`
	}
}

func parsePair(r rlimit.Resource, softText, hardText string) (rlimit.Limit, error) {
	soft, err := parseAmount(r, softText)
	if err != nil {
		return rlimit.Limit{}, err
	}
	hard, err := parseAmount(r, hardText)
	if err != nil {
		return rlimit.Limit{}, err
	}
	if soft > hard {
		return rlimit.Limit{}, fmt.Errorf("the soft limit (%s) is above the hard limit (%s)", soft, hard)
	}
	return rlimit.Limit{Soft: soft, Hard: hard}, nil
}

func parseAmount(r rlimit.Resource, text string) (rlimit.Amount, error) {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "infinity") || strings.EqualFold(text, "unlimited") {
		return rlimit.Infinity, nil
	}
	digits, shift := text, 0
	if r.IsSize() {
		for i, prefix := range []string{"K", "M", "G", "T"} {
			bare := strings.TrimSuffix(text, "B")
			if number, ok := strings.CutSuffix(bare, prefix+"i"); ok {
				digits, shift = strings.TrimSpace(number), 10*(i+1)
			} else if strings.HasSuffix(strings.ToUpper(bare), prefix) {
				return 0, fmt.Errorf("%q is ambiguous: %s counts in 1000s for Kubernetes and in 1024s for systemd", text, prefix)
			}
		}
	}
	n, err := strconv.ParseUint(digits, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrRange) || err == nil && n > math.MaxInt64>>shift:
		return 0, fmt.Errorf("%s is too large", text)
	case err != nil:
		return 0, fmt.Errorf("%q is not a limit", text)
	}
	return rlimit.Amount(n << shift), nil
}

func (d *decoder) limits(f field) {
	known := handlers{}
	for _, r := range rlimit.Resources() {
		known[string(r)] = d.leaf(LimitKey(r), func(f field) { d.limit(r, f) })
	}
	d.section(f, known)
}

func (d *decoder) limit(r rlimit.Resource, f field) {
	var (
		limit rlimit.Limit
		err   error
	)
	if f.Kind == yaml.MappingNode {
		soft, hard, ok := d.softAndHard(f)
		if !ok {
			return
		}
		limit, err = parsePair(r, soft, hard)
	} else {
		text, ok := d.text(f)
		if !ok {
			return
		}
		if strings.EqualFold(text, unmanaged) {
			d.set(f, f.key, Limit{Unmanaged: true})
			return
		}
		limit, err = ParseLimit(r, text)
	}
	if err != nil {
		d.invalid(f, "bad-limit", err.Error(), LimitForms(r))
	} else if d.workable(r, f, limit) {
		d.set(f, f.key, Limit{Limit: limit})
	}
}

func (d *decoder) softAndHard(f field) (soft, hard string, ok bool) {
	before := len(d.problems)
	d.section(f, handlers{
		"soft": func(f field) { soft, _ = d.text(f) },
		"hard": func(f field) { hard, _ = d.text(f) },
	})
	if len(d.problems) == before && (soft == "" || hard == "") {
		d.invalid(f, "bad-limit", "a limit needs both soft and hard", "Give both, or one number for the two alike.")
	}
	return soft, hard, len(d.problems) == before
}

// workable refuses limits that containerd, which runs under them too, could not start with.
func (d *decoder) workable(r rlimit.Resource, f field, l rlimit.Limit) bool {
	const (
		fewestFiles   = 64
		smallestStack = 128 << 10
	)
	beyondKernel := func(a rlimit.Amount) bool { return a != rlimit.Infinity && a > rlimit.MaxNrOpen }
	switch {
	case r == rlimit.NoFile && (beyondKernel(l.Soft) || beyondKernel(l.Hard)):
		d.invalid(f, "bad-limit", fmt.Sprintf("the kernel allows at most %s open files", rlimit.MaxNrOpen), "Lower the limit; high is enough for most databases.")
		return false
	case r == rlimit.NoFile && l.Soft < fewestFiles:
		d.invalid(f, "bad-limit", fmt.Sprintf("containers cannot start with %s open files", l.Soft), "Give at least 1024. For plenty, write high.")
		return false
	case r == rlimit.Stack && l.Soft < smallestStack:
		d.invalid(f, "bad-limit", fmt.Sprintf("programs cannot start with a stack of %s bytes", l.Soft), "Sizes are in bytes, not in the KiB of ulimit -s. The usual stack is 8Mi.")
		return false
	case r == rlimit.NoFile && l.Soft < rlimit.Systemd().Soft:
		d.report(diag.Warning, f, "low-nofile", fmt.Sprintf("%s open files is fewer than most programs expect", l.Soft), "Give at least 1024.")
	}
	return true
}
