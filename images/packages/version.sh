#!/bin/sh
# version.sh VERSION rewrites a version from git or Go so that dpkg and rpm sort it as the history runs.
#
#   v0.0.0-20260102030405-0a1b2c3d4e5f   0.0.0~20260102030405.0a1b2c3d4e5f   before the first tag
#   v1.2.0-rc.1                          1.2.0~rc.1
#   v1.2.0                               1.2.0
#   v1.2.0-4-g0a1b2c3                    1.2.0+4.g0a1b2c3                    four commits later
set -eu

if ! printf '%s\n' "$1" | grep -Eqx 'v?[0-9]+(\.[0-9]+)*([-+][-+.0-9A-Za-z]+)?'; then
	echo "\"$1\" is not a version. Build from a git clone, or run: make packages VERSION=v1.2.3" >&2
	exit 2
fi
printf '%s\n' "$1" | sed -E '
	s/^v//
	s/-([0-9]+)-(g[0-9a-f]+)/+\1.\2/
	s/^([^+]*)[-+]dirty$/\1+0.dirty/
	s/^([0-9.]+)-/\1~/
	s/-/./g'
