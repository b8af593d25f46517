#!/bin/sh
# A first install does nothing. After an upgrade, systemd reads the new units.
set -e

# dpkg passes "configure" and the old version, if any. rpm passes how many versions are installed.
case "$1:${2-}" in
configure:?* | [2-9]:)
	if [ -d /run/systemd/system ]; then
		systemctl daemon-reload || true
	fi
	;;
esac
