#!/usr/bin/env bash
# Makes the modules require one another at a new version, commits that, and tags
# every module. It pushes nothing.
#
#   scripts/release.sh v0.1.0
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
	echo "release: $*" >&2
	exit 1
}

version=${1:-}
number='(0|[1-9][0-9]*)'
label="($number|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
[[ $# == 1 && $version =~ ^v[01]\.$number\.$number(-$label(\.$label)*)?$ ]] ||
	fail "give one version, such as v0.1.0 or v1.2.3-rc.1; v2 and above need new module paths first"
[[ -z $(git status --porcelain) ]] || fail "the work tree has changes; commit or remove them first"

root=$(GOWORK=off go list -m)
modules=$(go list -m)
files=(go.work) tags=()
for module in $modules; do
	dir=${module#"$root"}/
	dir=${dir#/}
	files+=("${dir}go.mod") tags+=("$dir$version")
done
[[ -z $(git tag --list "${tags[@]}") ]] || fail "$version is tagged already; choose a new version"

ROOT=$root VERSION=$version perl -pi -e 's{(\Q$ENV{ROOT}\E(?:/\S+)?) v\d\S*}{$1 $ENV{VERSION}}' "${files[@]}"
git commit --quiet --message "Release $version" -- "${files[@]}"
for tag in "${tags[@]}"; do
	git tag --annotate --message "Release $version" "$tag"
done
echo "Tagged. To publish:"
# A push of more than three tags starts no workflow on GitHub, so the root's goes alone.
echo "git push --atomic origin HEAD $version && git push --atomic origin ${tags[*]}"
