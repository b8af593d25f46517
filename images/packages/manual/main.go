// Command manual writes nodeboot's man page and shell completions, from the commands themselves.
// It is a program of its own so that the binary on a node carries none of this.
//
//	manual SHARE-DIRECTORY VERSION DATE
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nodeboot/nodeboot/internal/cli"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: manual SHARE-DIRECTORY VERSION DATE")
		os.Exit(2)
	}
	if err := generate(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func generate(share, version, date string) error {
	const withDescriptions = true
	root := cli.Tree()
	page := []byte(manPage(root, version, date))
	write := func(name string, to func(path string) error) error {
		path := filepath.Join(share, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		return to(path)
	}
	return errors.Join(
		write("man/man8/nodeboot.8", func(path string) error { return os.WriteFile(path, page, 0o644) }),
		write("bash-completion/completions/nodeboot", func(path string) error { return root.GenBashCompletionFileV2(path, withDescriptions) }),
		write("fish/vendor_completions.d/nodeboot.fish", func(path string) error { return root.GenFishCompletionFile(path, withDescriptions) }),
		write("zsh/site-functions/_nodeboot", root.GenZshCompletionFile),
	)
}
