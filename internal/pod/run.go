package pod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"

	"github.com/nodeboot/nodeboot/internal/agent"
)

// Apply is the transient service's work: it applies the pod's documents, and records how that went.
func (p Pod) Apply(ctx context.Context) error {
	// systemd's TERM reaches the apply too, which must be left to end in its own way.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), applyTimeout)
	defer cancel()
	dir, err := p.Host.Resolve(documentDir)
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // or else the next pod does
	documents, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	// The ConfigMap is all of local.yaml, whatever its files were called before.
	args := []string{"apply", "--replace"}
	for _, document := range documents {
		args = append(args, "--file="+document.Name())
	}
	cmd, err := p.nodeboot(ctx, args...)
	if err != nil {
		return err
	}
	log, err := p.createLog()
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	out := io.MultiWriter(log, p.Log)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, out, out
	_, _ = fmt.Fprintln(out, "running", cmd)
	if err := cmd.Run(); err != nil {
		_, _ = fmt.Fprintln(out, err)
	}
	return p.Host.WriteFile(p.statusPath(), []byte(strconv.Itoa(cmd.ProcessState.ExitCode())), 0o600)
}

// createLog syncs the empty log, so that even a change that crashes the host is tried only once.
func (p Pod) createLog() (*os.File, error) {
	path, err := p.Host.Resolve(p.logPath())
	if err := errors.Join(err, p.Host.WriteFile(p.logPath(), nil, 0o600)); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY, 0)
}

// Ready returns nil if this pod's own apply has succeeded, and the host passes verify now.
func (p Pod) Ready(ctx context.Context) error {
	if err := p.Applied(); err != nil {
		return err
	}
	cmd, err := p.nodeboot(ctx, "verify", "--output=line")
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = p.Log, p.Log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("verify: %w", err)
	}
	return nil
}

// nodeboot prepares to run the copy that the kubelet's hook runs. Two versions could each undo the other's plan.
func (p Pod) nodeboot(ctx context.Context, args ...string) (*exec.Cmd, error) {
	r := p.Host.Reader()
	program, err := p.Host.Resolve(agent.Self(r))
	return exec.CommandContext(ctx, program, args...), cmp.Or(r.Err(), err)
}
