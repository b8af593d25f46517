// Package agent is the net/rpc service through which a test works in its guest.
//
// Reading a file or a URL takes no new process, which keeps polling cheap under
// emulation.
package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Port is the name of the virtio serial port that carries the calls.
const Port = "nodeboot.e2e"

// Agent holds the methods that a test can call.
type Agent struct{}

// Result is how a script ended. Code is -1 if a signal ended it.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("exit %d\n%s%s", r.Code, r.Stdout, r.Stderr)
}

// Run runs a script with sh -e.
func (Agent) Run(script string, result *Result) error {
	var stdout, stderr strings.Builder
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = 5 * time.Second // A background process may keep the pipes open.
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	*result = Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	return nil
}

// Read returns a file's content.
func (Agent) Read(path string, data *[]byte) (err error) {
	*data, err = os.ReadFile(path)
	return err
}

// File is the argument of Write.
type File struct {
	Path string
	Data []byte
}

// Write makes a file appear whole, with its parent directories.
func (Agent) Write(f File, _ *struct{}) error {
	dir := filepath.Dir(f.Path)
	staged := filepath.Join(dir, ".e2e-staged") // The kubelet ignores dot files.
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(staged, f.Data, 0o644); err != nil {
		return err
	}
	return os.Rename(staged, f.Path)
}

// Get returns the body at a URL, or an error unless the status is 200.
func (Agent) Get(url string, body *[]byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	// The guest's kubelet has a self-signed certificate.
	transport := http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	*body, err = io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, *body)
	}
	return errors.Join(err, resp.Body.Close())
}
