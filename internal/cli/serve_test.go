package cli_test

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// serveFiles answers any method with the file at that path, which is enough to play a metadata service.
// While the directory has a file named "down", it answers 503. The script's commands trust its certificate.
func serveFiles(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[1])
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(filepath.Join(dir, "down")); err == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		http.ServeFile(w, r, filepath.Join(dir, r.URL.Path))
	}))
	if args[0] == "https" {
		server.StartTLS()
		certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		ts.Check(os.WriteFile(ts.MkAbs("ca.pem"), certificate, 0o644))
		ts.Setenv("SSL_CERT_FILE", ts.MkAbs("ca.pem"))
	} else {
		server.Start()
	}
	ts.Defer(server.Close)
	ts.Setenv("URL", server.URL)
}

func renderFile(ts *testscript.TestScript, _ bool, args []string) {
	text := os.Expand(ts.ReadFile(args[0]), func(name string) string {
		if file, ok := strings.CutPrefix(name, "sha256:"); ok {
			return fmt.Sprintf("%x", sha256.Sum256([]byte(ts.ReadFile(file))))
		}
		return ts.Getenv(name)
	})
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(text), 0o644))
}

func expectNowhere(ts *testscript.TestScript, _ bool, args []string) {
	for line := range strings.Lines(ts.ReadFile("stdout") + ts.ReadFile("stderr") + describeTree(ts, args[1])) {
		if strings.Contains(line, args[0]) {
			ts.Fatalf("%s is in: %s", args[0], line)
		}
	}
}
