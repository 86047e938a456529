#!/usr/bin/env bash
# Runs go test with the race detector, and ends with a table of the stores that
# were and were not tested. With CI=true an untested store is a failure.
#
#   scripts/test.sh PATTERN [GO TEST FLAGS]
set -euo pipefail
cd "$(dirname "$0")/.."
pattern=$1
shift

SHEDLOCK_TEST_REPORT=$(mktemp)
export SHEDLOCK_TEST_REPORT
trap 'rm -f "$SHEDLOCK_TEST_REPORT"' EXIT

# The container runner has no tests, and is slow to compile with the detector.
packages=$(go list "$pattern" | grep -v /servers/container$)
# The longest goes first, so that it does not end the run by itself.
packages=$(grep /integration/common$ <<<"$packages" || true; grep -v /integration/common$ <<<"$packages" || true)

# Compile first, so that tests on the real clock do not compete with the compiler.
echo "Compiling; the first time takes some minutes."
# shellcheck disable=SC2086 # one word a package
GOGC=400 go list -race -export -deps -test $packages >/dev/null
# Tests also build these programs, without the detector.
GOGC=400 go list -export -deps ./cmd/shedlock ./examples/cluster >/dev/null
GOGC=400 go tool -n go.etcd.io/etcd/server/v3 >/dev/null
GOGC=400 go tool -n github.com/nats-io/nats-server/v2 >/dev/null

# Most tests sleep, so more packages run at once than there are cores.
status=0
# shellcheck disable=SC2086
go test -race -vet=off -count=1 -timeout=20m -p="$(($(getconf _NPROCESSORS_ONLN) + 1))" "$@" $packages || status=$?

echo
go run ./integration/servers/report "$SHEDLOCK_TEST_REPORT" || status=$?
exit "$status"
