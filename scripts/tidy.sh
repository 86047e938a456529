#!/usr/bin/env bash
# Tidies every module, each as its users see it: without the workspace.
set -euo pipefail
cd "$(dirname "$0")/.."
modules=$(go list -m -f '{{.Path}} {{.Dir}}')
command=$PWD/cmd/shedlock
export GOWORK=off

while read -r _ dir; do
	[[ $dir == "$command" ]] || go -C "$dir" mod tidy
done <<<"$modules"

# "go install ...@version" refuses a module with replace lines, so the command
# has them only in a copy of its go.mod, while that is tidied.
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp "$command"/go.mod "$copy"
add=() drop=()
while read -r path dir; do
	add+=("-replace=$path=$dir") drop+=("-dropreplace=$path")
done <<<"$modules"
go mod edit "${add[@]}" "$copy/go.mod"
go -C "$command" mod tidy -modfile="$copy/go.mod"
go mod edit "${drop[@]}" "$copy/go.mod"
cp "$copy"/go.{mod,sum} "$command"
