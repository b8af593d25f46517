// Command e2e-metadata plays a cloud's metadata service on a guest's loopback.
//
// It speaks IMDSv2 or OpenStack's protocol, as the file DIR/cloud says, and serves
// DIR/instance-id and DIR/user-data. Any other cloud is an outage.
package main

import (
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: e2e-metadata PORT DIR")
	}
	dir := instance(os.Args[2])
	server := &http.Server{Addr: "127.0.0.1:" + os.Args[1], ReadHeaderTimeout: time.Minute}
	switch dir.read("cloud") {
	case "ec2":
		server.Handler = dir.imds()
	case "openstack":
		server.Handler = dir.openStack()
	default:
		server.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	}
	log.Fatal(server.ListenAndServe())
}

// instance is the directory that describes one.
type instance string

func (i instance) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(string(i), name)) // A missing file is an empty one.
	return string(data)
}

func (i instance) userData(w http.ResponseWriter, r *http.Request) {
	if data := i.read("user-data"); data != "" {
		_, _ = fmt.Fprint(w, data)
	} else {
		http.NotFound(w, r)
	}
}

// imds refuses IMDSv1, as an instance with HttpTokens=required does.
func (i instance) imds() http.Handler {
	token, mux := rand.Text(), http.NewServeMux()
	mux.HandleFunc("PUT /latest/api/token", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Aws-Ec2-Metadata-Token-Ttl-Seconds") == "" {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprint(w, token)
	})
	mux.HandleFunc("GET /latest/meta-data/instance-id", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, i.read("instance-id"))
	})
	mux.HandleFunc("GET /latest/user-data", i.userData)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut && r.Header.Get("X-Aws-Ec2-Metadata-Token") != token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (i instance) openStack() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /openstack/latest/meta_data.json", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"uuid": %q}`, i.read("instance-id"))
	})
	mux.HandleFunc("GET /openstack/latest/user_data", i.userData)
	return mux
}
