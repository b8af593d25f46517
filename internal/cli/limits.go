package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/config"
	"github.com/nodeboot/nodeboot/internal/containerd"
	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/host"
	"github.com/nodeboot/nodeboot/internal/layout"
	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

func (a *app) limitsCommand() *cobra.Command {
	var limit string
	cmd := &cobra.Command{
		Use:   "limits",
		Short: "Show each running container's file limit and use",
		Long: `Shows the process of each running container that is nearest to its limit of open files,
fullest first, and inotify use beside it. It changes nothing.

With --check-nofile it names the containers that would use over 80% of their limit if they were
recreated on a node with LIMIT, prints the annotation that keeps theirs, and exits 1 if there are any.`,
		Example: `  nodeboot limits
  nodeboot limits --check-nofile systemd
  nodeboot limits --check-nofile 65536:1048576 -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), lookTimeout)
			defer cancel()
			if !cmd.Flags().Changed("check-nofile") {
				return a.limits(ctx, rootfs.Host(), nil)
			}
			check, err := config.ParseLimit(rlimit.NoFile, limit)
			if err != nil {
				return a.failLimits(diag.Newf(diag.Invalid, "bad-limit", diag.In("--check-nofile"), "%v", err).Fixf("%s", config.LimitForms(rlimit.NoFile)))
			}
			return a.limits(ctx, rootfs.Host(), &check)
		},
	}
	cmd.Flags().StringVar(&limit, "check-nofile", "", "judge present use against `LIMIT`: a number, SOFT:HARD, high or systemd")
	a.outputFlag(cmd)
	return cmd
}

// usage is a container and its fullest process: as things are, or under the limit that is checked.
type usage struct {
	containerd.Container
	containerd.Fit
}

func (a *app) limits(ctx context.Context, root rootfs.Root, check *rlimit.Limit) error {
	node, err := surveyContainers(ctx, root)
	if err != nil {
		return a.failLimits(containerdProblem(err))
	}
	usages := make([]usage, len(node.Containers))
	for i, c := range node.Containers {
		usages[i] = usage{c, c.Fullest()}
		if check != nil {
			usages[i].Fit = c.Under(*check)
		}
	}
	slices.SortStableFunc(usages, func(a, b usage) int { return cmp.Compare(b.Share(), a.Share()) })

	ok := check == nil || !slices.ContainsFunc(usages, usage.Tight)
	problems := nodeProblems(node)
	switch {
	case a.format == formatJSON:
		a.printJSON(limitsJSON(ok, node, usages, check != nil, problems))
	case check != nil:
		a.printFit(node, usages, *check)
	default:
		a.printUsage(node, usages)
	}
	a.printProblems(problems)
	if !ok {
		return exitFailure
	}
	return nil
}

// surveyContainers reads none of nodeboot's own configuration, so that it works whatever state that is in.
func surveyContainers(ctx context.Context, root rootfs.Root) (containerd.Node, error) {
	h, err := layout.Detect(root, "")
	if err != nil {
		return containerd.Node{}, err
	}
	facts, _ := host.Probe(root, h.Where, nil, nil) // containerd may well be running, even if its files are broken now
	return containerd.Survey(ctx, root, cmp.Or(facts.Runtime.Socket, h.Where.Socket))
}

func containerdProblem(err error) diag.Problem {
	problem := diag.Newf(diag.Failure, "containerd-silent", diag.Place{}, "%v", err)
	switch {
	case errors.Is(err, fs.ErrPermission):
		problem.ID = "needs-root"
		return problem.Fixf("Run this as root.")
	case errors.Is(err, containerd.ErrNotRunning):
		return problem.Fixf("Run this on a node, once containerd has started.")
	}
	return problem.Fixf("Mend that, then run this again.")
}

// nodeProblems are the findings that no container's row shows.
func nodeProblems(node containerd.Node) (problems diag.Report) {
	for _, name := range node.Unseen {
		problems.Add(diag.Newf(diag.Note, "not-measured", diag.In(name), "it has no process on this kernel: it runs in a sandbox of its own, or has just exited"))
	}
	for _, user := range node.InotifyUsers {
		warn := func(what string, used, most int) {
			if most > 0 && used*5 > most*4 {
				problems.Add(diag.Newf(diag.Warning, "inotify-low", diag.Place{}, "user %d has %d of %d inotify %s, in all pods and on the host together", user.UID, used, most, what).
					Fixf("Raise fs.inotify.max_user_%s under sysctls. A higher nofile does not help.", what))
			}
		}
		warn("instances", user.Instances, node.InotifyMax.Instances)
		warn("watches", user.Watches, node.InotifyMax.Watches)
	}
	return problems
}

// keep returns the annotation that gives a container room: its present limit, unless that is tight too.
func (u usage) keep() (key, value string) {
	limit := u.Given[rlimit.NoFile]
	if high := rlimit.High(); u.Under(limit).Tight() {
		limit = rlimit.Limit{Soft: max(limit.Soft, high.Soft), Hard: max(limit.Hard, high.Hard)}
	}
	return u.Annotation(limit)
}

type limitsResult struct {
	OK         bool              `json:"ok"`
	Containers []containerLimits `json:"containers"`
	NRI        containerd.NRI    `json:"nri,omitempty"`
	Inotify    *inotifyUse       `json:"inotify,omitempty"`
	Problems   diag.Report       `json:"problems"`
}

type inotifyUse struct {
	Max   containerd.Inotify       `json:"max"`
	Users []containerd.InotifyUser `json:"users"`
}

type containerLimits struct {
	Namespace string             `json:"namespace"`
	Pod       string             `json:"pod"`
	Container string             `json:"container"`
	NoFile    fileUse            `json:"nofile"`
	PID       int                `json:"pid"`
	Command   string             `json:"command"`
	Given     rlimit.Set         `json:"given"`
	Annotated bool               `json:"annotated"`
	Inotify   containerd.Inotify `json:"inotify"`
	Check     *fitResult         `json:"check,omitempty"`
}

type fileUse struct {
	rlimit.Limit
	Open int `json:"open"`
}

type fitResult struct {
	Fits        bool              `json:"fits"`
	Limit       rlimit.Amount     `json:"limit"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func limitsJSON(ok bool, node containerd.Node, usages []usage, checked bool, problems diag.Report) limitsResult {
	containers := make([]containerLimits, len(usages))
	for i, u := range usages {
		containers[i] = containerLimits{
			Namespace: u.Namespace, Pod: u.Pod, Container: u.Name,
			NoFile: fileUse{u.Process.NoFile, u.Process.Open}, PID: u.Process.PID, Command: u.Process.Command,
			Given: u.Given, Annotated: u.Annotated, Inotify: u.Inotify(),
		}
		if checked {
			containers[i].Check = &fitResult{Fits: !u.Tight(), Limit: u.Limit}
		}
		if checked && u.Tight() {
			key, value := u.keep()
			containers[i].Check.Annotations = map[string]string{key: value}
		}
	}
	return limitsResult{ok, containers, node.NRI, &inotifyUse{node.InotifyMax, node.InotifyUsers}, orEmpty(problems)}
}

func (a *app) failLimits(problem diag.Problem) error {
	problems := diag.Report{problem}
	a.printProblems(problems)
	if a.format == formatJSON {
		a.printJSON(limitsResult{Containers: []containerLimits{}, Problems: problems})
	}
	return exitFor(problems)
}
