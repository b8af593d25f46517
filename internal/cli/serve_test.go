package cli_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
)

// serveFiles answers any method with the file at that path, which is enough to play a metadata service.
// While a file's directory, or the top one, has a file named "down", it answers 503. The script's commands trust its certificate.
func serveFiles(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[1])
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file := filepath.Join(dir, r.URL.Path)
		for _, dir := range []string{dir, filepath.Dir(file)} {
			if _, err := os.Stat(filepath.Join(dir, "down")); err == nil {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
		}
		http.ServeFile(w, r, file)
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
