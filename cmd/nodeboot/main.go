// Command nodeboot sets a Kubernetes node's limits and shutdown behaviour, and proves them on the live system.
package main

import (
	"os"
	"runtime/debug"

	"github.com/nodeboot/nodeboot/internal/cli"
)

func main() {
	// Package initialisation takes half of Go's usual first heap. With this, an ordinary run ends before any collection.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
