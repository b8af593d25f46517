// Package source fetches this instance's user-data, and the documents that it includes.
//
// It keeps "none was supplied" (no data, no error) apart from "could not ask" (an error),
// because the first clears a node's settings and the second must not.
package source

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/diag"
	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// The sources, by the names that --source takes. File takes a path as well: "file:PATH".
const (
	Auto        = "auto"
	CloudInit   = "cloud-init"
	EC2         = "ec2"
	OpenStack   = "openstack"
	ConfigDrive = "configdrive"
	NoCloud     = "nocloud"
	None        = "none"
	File        = "file"
)

// Names returns the sources that take no path.
func Names() []string {
	return []string{Auto, CloudInit, EC2, OpenStack, ConfigDrive, NoCloud, None}
}

// Options says where to look.
type Options struct {
	Root     rootfs.Root
	Name     string                           // the --source value; "" means Auto
	Endpoint string                           // replaces the address of the metadata service
	Progress func(format string, args ...any) // may be nil
}

func (o Options) progress(format string, args ...any) {
	if o.Progress != nil {
		o.Progress(format, args...)
	}
}

// Result is what a source gave.
type Result struct {
	Source     string // which one was used; never Auto
	InstanceID string // set whenever it was learnt, also beside an error
	Data       []byte // empty if none was supplied; cut one byte over 1 MiB, which unwrapping refuses
}

// Check returns a diag.Problem if name or endpoint is not usable.
func Check(name, endpoint string) error {
	if path, isFile := strings.CutPrefix(name, File+":"); name != "" && !slices.Contains(Names(), name) && (!isFile || path == "") {
		problem := diag.Newf(diag.Invalid, "source-usage", diag.In("--source or NODEBOOT_SOURCE"), "%q is not a source", name)
		if near := diag.Closest(name, Names()); near != "" && !strings.HasPrefix(name, File) {
			return problem.Fixf("Did you mean %s?", near)
		}
		return problem.Fixf("Use %s or file:PATH.", strings.Join(Names(), ", "))
	}
	if endpoint == "" {
		return nil
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(endpoint, "?#") {
		return diag.Newf(diag.Invalid, "source-usage", diag.In("--metadata-endpoint or NODEBOOT_METADATA_ENDPOINT"), "it is not the URL of a metadata service").
			Fixf("Give a scheme and a host, with no user or query, as in http://169.254.169.254.")
	}
	return nil
}

// Fetch returns the user-data, and retries until ctx ends. Its error is a diag.Problem.
func Fetch(ctx context.Context, o Options) (Result, error) {
	if err := Check(o.Name, o.Endpoint); err != nil {
		return Result{}, err
	}
	ctx, cancel := withDeadline(ctx)
	defer cancel()

	name, path, _ := strings.Cut(o.Name, ":")
	if name == "" || name == Auto {
		name = detect(ctx, o)
	}
	var (
		result Result
		err    error
	)
	switch name {
	case CloudInit:
		result, err = fetchCloudInit(o.Root)
	case EC2:
		result, err = ec2().fetch(ctx, o)
	case OpenStack:
		result, err = openStack().fetch(ctx, o)
	case ConfigDrive:
		result, err = configDrive().fetch(ctx, o)
	case NoCloud:
		result, err = noCloud().fetch(ctx, o)
	case File:
		result, err = fetchFile(o.Root, path)
	}
	result.Source = name
	if err != nil {
		problem := diag.Newf(diag.Failure, "source-unavailable", diag.In(name), "cannot fetch user-data: %v", err)
		if advice, ok := errors.AsType[advised](err); ok {
			problem.Fix = advice.fix
		}
		return Result{Source: name, InstanceID: result.InstanceID}, problem
	}
	return result, nil
}

// orChoose ends the advice for a source that may simply be the wrong one.
const orChoose = "If user-data comes from elsewhere, set NODEBOOT_SOURCE in /etc/default/nodeboot."

// advised is an error with a fix.
type advised struct {
	error
	fix string
}

func (a advised) Unwrap() error { return a.error }

// advise gives err a fix, unless it has a more particular one.
func advise(err error, fix string) error {
	if _, ok := errors.AsType[advised](err); ok || err == nil {
		return err
	}
	return advised{err, fix}
}

// fetchFile looks in the tree first. Failing that, path is an ordinary path on this machine, as for -f.
func fetchFile(root rootfs.Root, path string) (Result, error) {
	if inTree, err := root.Resolve(path); err == nil && !root.IsHost() && root.Exists(path) {
		path = inTree
	}
	data, err := readPath(path)
	return Result{Data: data}, advise(err, "Create the file before nodeboot runs, or choose another source.")
}

// instanceID refuses what cannot be one, such as a proxy's error page.
func instanceID(text string) (string, error) {
	const longest = 255
	id := strings.TrimSpace(text)
	if id == "" || len(id) > longest || strings.ContainsAny(id, "<> \t\r\n") {
		return "", fmt.Errorf("an answer of %d bytes is not an instance id", len(text))
	}
	return id, nil
}
