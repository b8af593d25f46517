package containerd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/api/types/task"
	"github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/containers"

	"github.com/nodeboot/nodeboot/internal/rlimit"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// ErrNotRunning means that nothing listens on containerd's socket.
var ErrNotRunning = errors.New("containerd is not running")

const (
	criNamespace = "k8s.io"
	patience     = 30 * time.Second // for all the calls of one snapshot
)

// record is what containerd knows of a container, or of a pod's sandbox.
type record struct {
	id, sandboxID        string
	namespace, pod, name string
	image                string
	live                 bool              // containerd says that it runs
	pinned               rlimit.Set        // the limits in its OCI spec
	podAnnotations       map[string]string // of a sandbox only
}

func (r record) isSandbox() bool { return r.id == r.sandboxID }

// connect tries the socket itself first, because the client waits for one that is missing.
func connect(ctx context.Context, root rootfs.Root, socket string) (*client.Client, error) {
	path, err := root.Resolve(strings.TrimPrefix(socket, "unix://"))
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	switch {
	case rootfs.IsMissing(err), errors.Is(err, syscall.ECONNREFUSED):
		return nil, fmt.Errorf("%w: nothing listens on %s", ErrNotRunning, socket)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("only root may ask containerd: %s: %w", socket, fs.ErrPermission)
	case err != nil:
		return nil, fmt.Errorf("connecting to containerd: %w", err)
	}
	_ = conn.Close()
	return client.New(path, client.WithDefaultNamespace(criNamespace))
}

// mayRun returns the containers and sandboxes that may be running, in two calls. That includes those
// with no task, because containerd leaves out a task whose shim is slow to answer.
func mayRun(ctx context.Context, daemon *client.Client) ([]record, error) {
	isLive, err := listTasks(ctx, daemon)
	if err != nil {
		return nil, err
	}
	stored, err := daemon.ContainerService().List(ctx)
	if err != nil {
		return nil, unanswered(ctx, "containers", err)
	}
	var records []record
	for _, c := range stored {
		live, listed := isLive[c.ID]
		if listed && !live || c.Spec == nil {
			continue
		}
		r, err := decode(c)
		if err != nil {
			return nil, fmt.Errorf("containerd's record of %s: %w", c.ID, err)
		}
		if r.sandboxID != "" { // else it was started by hand, and is no pod's
			r.live = live
			records = append(records, r)
		}
	}
	return records, nil
}

// listTasks says of each task whether it has started and not yet stopped.
func listTasks(ctx context.Context, daemon *client.Client) (map[string]bool, error) {
	answer, err := daemon.TaskService().List(ctx, &tasks.ListTasksRequest{})
	if err != nil {
		return nil, unanswered(ctx, "tasks", err)
	}
	isLive := map[string]bool{}
	for _, t := range answer.Tasks {
		isLive[t.ID] = t.Status != task.Status_CREATED && t.Status != task.Status_STOPPED
	}
	return isLive, nil
}

func unanswered(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		err = ctx.Err() // gRPC's own error hides it from errors.Is
	}
	return fmt.Errorf("containerd did not answer when asked for its %s: %w", what, err)
}

// decode reads the little that is needed of the two JSON documents that the CRI plugin stores.
func decode(c containers.Container) (record, error) {
	var spec struct {
		Annotations struct {
			SandboxID string `json:"io.kubernetes.cri.sandbox-id"`
			Namespace string `json:"io.kubernetes.cri.sandbox-namespace"`
			Pod       string `json:"io.kubernetes.cri.sandbox-name"`
			Name      string `json:"io.kubernetes.cri.container-name"`
		}
		Process struct{ Rlimits []ulimit }
	}
	if err := json.Unmarshal(c.Spec.GetValue(), &spec); err != nil {
		return record{}, err
	}
	var sandbox struct {
		Metadata struct {
			Config struct{ Annotations map[string]string }
		}
	}
	if extension, ok := c.Extensions["io.cri-containerd.sandbox.metadata"]; ok {
		if err := json.Unmarshal(extension.GetValue(), &sandbox); err != nil {
			return record{}, err
		}
	}
	names := spec.Annotations
	return record{
		id: c.ID, sandboxID: names.SandboxID,
		namespace: names.Namespace, pod: names.Pod, name: names.Name,
		image:          c.Image,
		pinned:         setOf(spec.Process.Rlimits),
		podAnnotations: sandbox.Metadata.Config.Annotations,
	}, nil
}
