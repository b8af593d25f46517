package containerd

import (
	"context"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// Stop is how a container's pod asks to be stopped.
type Stop struct {
	Period  time.Duration // its terminationGracePeriodSeconds
	HasHook bool          // the container has a preStop hook
}

// stopOf reads what the kubelet notes on each container, so that it can stop one whose pod it no longer knows.
func stopOf(annotations map[string]string) Stop {
	seconds, _ := strconv.ParseInt(annotations["io.kubernetes.pod.terminationGracePeriod"], 10, 32)
	return Stop{time.Duration(seconds) * time.Second, annotations["io.kubernetes.container.preStopHandler"] != ""}
}

// Run is one run of a container.
type Run struct {
	Namespace, Pod, Name string
	Stop                 Stop
	Finished             time.Time // zero while it runs
	ExitCode             int
}

// RunsSince returns the containers that run, or that have ended since then. Beside an error, it returns those that it got to.
func RunsSince(ctx context.Context, root rootfs.Root, socket string, since time.Time) (runs []Run, _ error) {
	const (
		id, state, labels, annotations = 1, 6, 8, 9
		finishedAt, exitCode           = 6, 7
		running, exited                = 1, 2
	)
	daemon, err := connect(ctx, root, socket)
	if err != nil {
		return nil, err
	}
	defer func() { _ = daemon.Close() }()
	ask := asker(ctx, daemon, &err)
	for _, c := range ask("/runtime.v1.RuntimeService/ListContainers", &emptypb.Empty{}).fields(1) {
		names := c.pairs(labels)
		run := Run{Namespace: names["io.kubernetes.pod.namespace"], Pod: names["io.kubernetes.pod.name"], Name: names["io.kubernetes.container.name"], Stop: stopOf(c.pairs(annotations))}
		if c.integer(state) == exited {
			status := ask("/runtime.v1.RuntimeService/ContainerStatus", wrapperspb.String(c.text(id))).field(1)
			run.Finished, run.ExitCode = time.Unix(0, status.integer(finishedAt)), int(int32(status.integer(exitCode)))
		}
		if c.integer(state) == running || run.Finished.After(since) {
			runs = append(runs, run)
		}
	}
	if err != nil {
		return runs, unanswered(ctx, "containers", err)
	}
	return runs, nil
}
