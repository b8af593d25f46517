package cli

import (
	"context"
	"errors"
	"os"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/nodeboot/nodeboot/internal/pod"
	"github.com/nodeboot/nodeboot/internal/rootfs"
	"github.com/nodeboot/nodeboot/internal/systemd"
)

// podConfigDir is where the DaemonSet mounts its ConfigMap.
const podConfigDir = "/config"

func (a *app) podCommand() *cobra.Command {
	var uid string
	cmd := &cobra.Command{Use: "pod", Short: "What the DaemonSet's pods run", Hidden: true}
	cmd.PersistentFlags().StringVar(&uid, "uid", os.Getenv("NODEBOOT_POD_UID"), "the pod's `UID`")
	add := func(name, short string, work func(context.Context, pod.Pod) error) {
		cmd.AddCommand(&cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			if !regexp.MustCompile(`^[0-9a-f-]+$`).MatchString(uid) {
				return errors.New("this is for the DaemonSet's pods, where NODEBOOT_POD_UID is the pod's metadata.uid")
			}
			if err := work(cmd.Context(), pod.Pod{UID: uid, Host: rootfs.Host(), Log: a.out}); err != nil {
				a.progress("%v", err)
				return exitFailure
			}
			return nil
		}})
	}
	add("run", "Install nodeboot on the host, have it apply once, and stay", a.runPod)
	add("apply", "Apply and record the outcome; "+pod.Unit+" runs this", func(ctx context.Context, p pod.Pod) error {
		return p.Apply(ctx)
	})
	add("ready", "Succeed if this pod's apply did, and verify passes", func(ctx context.Context, p pod.Pod) error {
		if err := pod.EnterHost(); err != nil {
			return err
		}
		return p.Ready(ctx)
	})
	add("standby", "Do nothing, so that a first change can roll like any other", func(ctx context.Context, _ pod.Pod) error {
		<-ctx.Done()
		return nil
	})
	return cmd
}

func (a *app) runPod(ctx context.Context, p pod.Pod) error {
	payload, err := pod.ReadPayload(podConfigDir)
	if err != nil {
		return err
	}
	if err := pod.EnterHost(); err != nil {
		return err
	}
	bus := &systemd.Bus{}
	err = p.Deliver(ctx, bus, payload)
	bus.Close()
	if err != nil {
		return err
	}
	if p.Applied() != nil {
		a.progress("The apply did not succeed, so this pod will never be Ready. Roll out a mended configuration, or delete the pod to try again.")
	}
	<-ctx.Done() // exiting would only have the kubelet start the container again
	return nil
}
