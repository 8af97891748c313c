#!/bin/sh
# Runs the tests on every topology, for each server program given:
#
#   internal/e2e/matrix.sh redis-server /path/to/redis-6.2/redis-server valkey-server
#
# It prints a line for each run, and the output of those that fail.
# JOBS is how many run at once.
set -eu

# One run: run DIR SERVER TOPOLOGY PACKAGE [FLAG...]
if [ "${1-}" = run ]; then
	dir=$2 package=$5 label="$3 $4 $5"
	export RECALC_TEST_BINARY="$dir/recalc" RECALC_TEST_SERVER="$3" RECALC_TEST_TOPOLOGY="$4"
	shift 5
	began=$(date +%s)
	cd "$package"
	if output=$("$dir/$(basename "$PWD").test" -test.timeout 5m "$@" 2>&1); then
		echo "ok    $label ($(($(date +%s) - began)) s)"
		exit
	fi
	printf 'FAIL  %s\n%s\n' "$label" "$output"
	exit 1
fi

[ $# -gt 0 ] || set -- redis-server
for server; do
	path=$(command -v "$server") || { echo "$server: no such program" >&2; exit 2; }
	shift
	set -- "$@" "$(cd "$(dirname "$path")" && pwd)/$(basename "$path")"
done
cd "$(dirname "$0")/../.."

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
go build -o "$dir/recalc" ./cmd/recalc
libraries=". queue cache lock"
for package in $libraries clients/store internal/e2e; do
	go test -c -o "$dir/$(basename "$(cd "$package" && pwd)").test" "./$package"
done

{
	# These two choose their own topologies.
	for server; do
		echo "$server standalone internal/e2e"
		echo "$server standalone clients/store"
	done
	for topology in cluster sentinel proxy durable-queue tls acl standalone; do
		for server; do
			for package in $libraries; do echo "$server $topology $package"; done
		done
	done
} | xargs -L 1 -P "${JOBS:-6}" internal/e2e/matrix.sh run "$dir"
