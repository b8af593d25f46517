package rootfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/pkg/xattr"
)

// accessACL is the extended attribute that holds a file's access control list.
const accessACL = "system.posix_acl_access"

// copyXattrs gives an open file the extended attributes of the file at path, such as its SELinux label and its ACL.
// With an ACL, the group's bits of a mode are only a ceiling. Without it, the same mode would let the whole group in.
func copyXattrs(f *os.File, path string) error {
	want, err := xattrsOf(path)
	if err != nil {
		return err
	}
	have, err := xattrsOf(f.Name())
	if err != nil {
		return err
	}
	if want[accessACL] != nil {
		closeACL(want[accessACL])
	} else if have[accessACL] != nil { // it came from the directory's default ACL
		if err := xattr.FRemove(f, accessACL); err != nil {
			return err
		}
	}
	for name, value := range want {
		if present, isSet := have[name]; isSet && bytes.Equal(present, value) {
			continue // setting a label takes a right that keeping it does not
		}
		if err := xattr.FSet(f, name, value); err != nil {
			return err
		}
	}
	return nil
}

// closeACL changes the entries that stand for the mode to 0600, so that no one else can open a file before it has its own mode.
// The layout is that of linux/posix_acl_xattr.h: a version, then a tag, permissions and an id for each entry.
func closeACL(acl []byte) {
	const (
		headerSize = 4
		entrySize  = 8

		owner  = 0x01
		mask   = 0x10
		others = 0x20
	)
	for entry := range slices.Chunk(acl[headerSize:], entrySize) {
		switch binary.LittleEndian.Uint16(entry) {
		case owner:
			binary.LittleEndian.PutUint16(entry[2:], 0o6)
		case mask, others:
			binary.LittleEndian.PutUint16(entry[2:], 0)
		}
	}
}

// xattrsOf leaves out the kernel's hashes of the file, which hold for no other content.
func xattrsOf(path string) (map[string][]byte, error) {
	names, err := xattr.LList(path)
	if errors.Is(err, syscall.ENOTSUP) {
		return nil, nil // this file system has none
	}
	if err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	for _, name := range names {
		if name == "security.ima" || name == "security.evm" {
			continue
		}
		values[name], err = xattr.LGet(path, name)
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}
