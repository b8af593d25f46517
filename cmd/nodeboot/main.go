// Command nodeboot sets up a Kubernetes node from one document, and proves each setting on the live system.
package main

import (
	"os"
	"runtime/debug"

	"github.com/nodeboot/nodeboot/internal/cli"
)

func main() {
	// With this, an ordinary run ends before any collection.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
