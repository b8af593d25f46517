// Command nodeboot sets a Kubernetes node's limits and shutdown behaviour, and proves them on the live system.
package main

import (
	"os"

	"github.com/nodeboot/nodeboot/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
