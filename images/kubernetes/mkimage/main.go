// Mkimage writes nodeboot's container image to standard output, as an OCI layout in a tar.
// The image holds /nodeboot alone, and the same programs give the same bytes.
//
// Usage:
//
//	mkimage NAME:TAG ARCH=PROGRAM...
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

func main() {
	if err := run(os.Stdout, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mkimage:", err)
		os.Exit(1)
	}
}

func run(out io.Writer, args []string) error {
	if len(args) < 2 {
		return errors.New("usage: mkimage NAME:TAG ARCH=PROGRAM [ARCH=PROGRAM]")
	}
	name := args[0]
	tag := regexp.MustCompile(`:(\w[\w.-]*)$`).FindStringSubmatch(name)
	if tag == nil {
		return fmt.Errorf("%q does not end in a tag, such as :v1.2.3", name)
	}
	files := layout{}
	var manifests []oci.Descriptor
	for _, arg := range args[1:] {
		arch, path, _ := strings.Cut(arg, "=")
		program, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("%s: %w", arg, err)
		}
		manifests = append(manifests, files.addImage(oci.Platform{OS: "linux", Architecture: arch}, program))
	}
	image := files.addBlob(oci.MediaTypeImageIndex, index(manifests...))
	// The first is what skopeo selects by, and the second what ctr imports it as.
	image.Annotations = map[string]string{oci.AnnotationRefName: tag[1], "io.containerd.image.name": name}
	files[oci.ImageIndexFile] = index(image)
	files[oci.ImageLayoutFile] = encode(oci.ImageLayout{Version: oci.ImageLayoutVersion})
	_, err := out.Write(archive(files, 0o644))
	return err
}

// layout is the content of an image's files, by path.
type layout map[string][]byte

func (l layout) addBlob(mediaType string, data []byte) oci.Descriptor {
	sum := digestOf(data)
	l["blobs/sha256/"+sum.Encoded()] = data
	return oci.Descriptor{MediaType: mediaType, Digest: sum, Size: int64(len(data))}
}

func (l layout) addImage(platform oci.Platform, program []byte) oci.Descriptor {
	layer := archive(map[string][]byte{"nodeboot": program}, 0o755)
	config := oci.Image{
		Platform: platform,
		Config:   oci.ImageConfig{Entrypoint: []string{"/nodeboot"}},
		RootFS:   oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digestOf(layer)}},
	}
	manifest := l.addBlob(oci.MediaTypeImageManifest, encode(oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: oci.MediaTypeImageManifest,
		Config:    l.addBlob(oci.MediaTypeImageConfig, encode(config)),
		Layers:    []oci.Descriptor{l.addBlob(oci.MediaTypeImageLayerGzip, compress(layer))},
	}))
	manifest.Platform = &platform
	return manifest
}

func index(manifests ...oci.Descriptor) []byte {
	return encode(oci.Index{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: oci.MediaTypeImageIndex, Manifests: manifests})
}

func digestOf(data []byte) digest.Digest {
	sum := sha256.Sum256(data)
	return digest.NewDigestFromBytes(digest.SHA256, sum[:])
}

// archive leaves out all that differs between builds: times, owners and order.
func archive(files map[string][]byte, mode int64) []byte {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(w.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(files[name])), ModTime: time.Unix(0, 0)}))
		_, err := w.Write(files[name])
		must(err)
	}
	must(w.Close())
	return buf.Bytes()
}

func compress(data []byte) []byte {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	_, err := w.Write(data)
	must(errors.Join(err, w.Close()))
	return buf.Bytes()
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	must(err)
	return data
}

// must is for writing plain data to memory, which only a bug can fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
