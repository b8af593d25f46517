#!/usr/bin/env bash
# Only the presence of this file matters here.
exit 1
