package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nodeboot/nodeboot/internal/rootfs"
)

// drive is a tree of files that comes on a labelled volume, or is seeded into a directory.
type drive struct {
	label   string
	seeds   []string
	markers []string // a tree has at least one of these files
	read    func(tree rootfs.Root) (Result, error)
}

// device returns the volume's link, or "". FAT stores its label in capitals.
func (d drive) device(root rootfs.Root) string {
	for _, label := range []string{d.label, strings.ToUpper(d.label)} {
		if link := "/dev/disk/by-label/" + label; root.Exists(link) {
			return link
		}
	}
	return ""
}

// seed returns the seeded directory, or "".
func (d drive) seed(root rootfs.Root) string {
	for _, dir := range d.seeds {
		if d.isIn(root, dir) {
			return dir
		}
	}
	return ""
}

func (d drive) isIn(root rootfs.Root, dir string) bool {
	return slices.ContainsFunc(d.markers, func(marker string) bool { return root.Exists(dir + marker) })
}

func (d drive) isPresent(root rootfs.Root) bool { return d.device(root) != "" || d.seed(root) != "" }

// fetch prefers the volume, which is this instance's, to a seed, which may be the image's.
func (d drive) fetch(ctx context.Context, o Options) (Result, error) {
	var result Result
	read := func(dir string) (err error) {
		if result, err = d.readDir(dir); err != nil {
			return permanent{err}
		}
		return nil
	}
	err := retry(ctx, o.progress, func() error {
		switch device, seed := d.device(o.Root), d.seed(o.Root); {
		case device != "" && o.Root.IsHost():
			return withMounted(device, read)
		case seed != "":
			dir, err := o.Root.Resolve(seed)
			if err != nil {
				return permanent{err}
			}
			return read(dir)
		case !o.Root.IsHost():
			return permanent{advised{
				errors.New("no drive is mounted for a tree under --root"),
				fmt.Sprintf("Put the drive's files in the tree's %s, or use --source file:PATH.", d.seeds[0]),
			}}
		}
		return fmt.Errorf("no drive has the label %s", d.label)
	})
	return result, advise(err, fmt.Sprintf("Attach an ISO 9660 or FAT drive with the label %s that holds %s. %s", d.label, strings.Join(d.markers, " and "), orChoose))
}

func (d drive) readDir(dir string) (Result, error) {
	tree, err := rootfs.Open(dir)
	if err != nil {
		return Result{}, err
	}
	if !d.isIn(tree, "") {
		return Result{}, fmt.Errorf("the drive has no %s", strings.Join(d.markers, " or "))
	}
	return d.read(tree)
}
