#!/usr/bin/env bash
# Checks that the command compiles and links for macOS and Windows. It leaves out
# the stores, which have no code for any one system and whose clients take minutes
# to compile. "make dist" builds with them.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

echo 'package all' >"$work/all.go"
printf '{"Replace": {"providers/all/all.go": "%s"}}' "$work/all.go" >"$work/overlay.json"
for target in darwin/arm64 windows/amd64; do
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} \
		go build -overlay "$work/overlay.json" -gcflags='all=-N -l -dwarf=false' -ldflags=-w -o /dev/null ./cmd/shedlock
done
