#!/bin/sh
# Runs the tests on every topology, for each server program given:
#
#   test/e2e/matrix.sh redis-server /path/to/redis-6.2/redis-server valkey-server
#
# It prints a line for each run, and the output of those that fail.
set -eu

[ $# -gt 0 ] || set -- redis-server
for server; do
	path=$(command -v "$server") || { echo "$server: no such program" >&2; exit 2; }
	shift
	set -- "$@" "$(cd "$(dirname "$path")" && pwd)/$(basename "$path")"
done
cd "$(dirname "$0")/../.."

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
export RECALC_TEST_BINARY="$dir/recalc"
go build -o "$RECALC_TEST_BINARY" ./cmd/recalc
go test -c -o "$dir/" . ./queue ./cache ./lock ./clients/store ./internal/entries
go -C test test -c -o "$dir/" ./e2e

# run SERVER TOPOLOGY PACKAGE [FLAG...]
run() (
	export RECALC_TEST_SERVER="$1" RECALC_TEST_TOPOLOGY="$2"
	label="$1 $2 ./$3" name=${3##*/} began=$(date +%s)
	cd "./$3"
	shift 3
	if output=$("$dir/${name:-recalc}.test" -test.timeout 5m "$@" 2>&1); then
		echo "ok    $label ($(($(date +%s) - began)) s)"
	else
		printf 'FAIL  %s\n%s\n' "$label" "$output"
		touch "$dir/failed"
	fi
)

# These two choose their own topologies. The tests left out do not depend on the server.
services() {
	for server; do
		run "$server" standalone test/e2e -test.skip 'TestDefaults|TestAFailingSource|TestThreeReplicas|TestASweep|UsesLittle'
		run "$server" standalone clients/store -test.parallel 8
	done
}

# The first server gets every topology. The others differ only in how they run
# scripts and redirect them.
libraries() {
	topologies="standalone cluster sentinel proxy durable-queue tls acl"
	for server; do
		for topology in $topologies; do
			for package in "" queue cache internal/entries lock; do run "$server" "$topology" "$package" -test.skip /miniredis; done
		done
		topologies="standalone cluster"
	done
}

# More at once would starve a small machine's sentinels into failing over.
services "$@" &
libraries "$@"
wait
[ ! -e "$dir/failed" ]
