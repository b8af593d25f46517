package main

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheProgramDecidesTheBytes(t *testing.T) {
	build := func(program string, mode os.FileMode) []byte {
		path := filepath.Join(t.TempDir(), "program")
		require.NoError(t, os.WriteFile(path, []byte(program), mode))
		var image bytes.Buffer
		require.NoError(t, run(&image, []string{"example.com/nodeboot:v1", "amd64=" + path, "arm64=" + path}))
		return image.Bytes()
	}
	image := build("one", 0o755)
	assert.Equal(t, image, build("one", 0o600))
	assert.NotEqual(t, image, build("two", 0o755))
	header, err := tar.NewReader(bytes.NewReader(image)).Next()
	require.NoError(t, err)
	assert.Zero(t, header.ModTime.Unix())
}

func TestBadArguments(t *testing.T) {
	for want, args := range map[string][]string{
		"usage":                 {"example.com/nodeboot:v1"},
		"does not end in a tag": {"example.com:5000/nodeboot", "amd64=program"},
		"amd64=missing":         {"example.com/nodeboot:v1", "amd64=missing"},
	} {
		assert.ErrorContains(t, run(io.Discard, args), want)
	}
}
