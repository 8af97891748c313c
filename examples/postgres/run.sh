#!/usr/bin/env bash
# Starts a throwaway PostgreSQL, Redis and recalc, and shows an UPDATE arriving in
# Redis. On a terminal it then leaves you in psql. Everything goes when it ends.
#
# It needs PostgreSQL 15 or later, redis-server or valkey-server, and Go, or else
# a built program in $RECALC.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

fail() { echo "$*" >&2; exit 1; }

for bin in /usr/lib/postgresql/*/bin; do PATH=$PATH:$bin; done # where Debian keeps the server
command -v initdb >/dev/null || fail "PostgreSQL's initdb is not on the PATH; install the server, as with: apt install postgresql"
redis=$(command -v redis-server || command -v valkey-server) || fail "install redis-server or valkey-server"

dir=$(mktemp -d /tmp/recalc-shop.XXXXXX) # short, since it holds a socket
pids=()
as_server=()
if [ "$(id -u)" = 0 ]; then # PostgreSQL refuses to run as root.
	chown nobody "$dir"
	as_server=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
fi
stop() {
	[ ${#pids[@]} = 0 ] || kill "${pids[@]}" 2>/dev/null || true
	wait
	server pg_ctl stop --pgdata=data --mode=immediate >/dev/null 2>&1 || true
	rm -rf "$dir"
}
server() { (cd "$dir" && ${as_server[@]+"${as_server[@]}"} "$@"); }
trap stop EXIT

# await WHAT COMMAND... waits up to 30 s for a command to succeed.
await() {
	for _ in $(seq 600); do
		"${@:2}" && return
		sleep 0.05
	done
	tail "$dir"/*.log >&2
	fail "waited 30 s for $1"
}

if [ -z "${RECALC:-}" ]; then
	echo "Building recalc."
	RECALC=$dir/recalc
	go -C "$here/../.." build -o "$RECALC" ./cmd/recalc
fi

echo "Starting PostgreSQL and Redis in $dir."
server initdb --no-sync --auth=trust --username=shop --encoding=UTF8 --locale=C data >/dev/null
server pg_ctl start --pgdata=data --log=postgres.log --options="-c listen_addresses= -k $dir -p 5432 -F" >/dev/null
export DATABASE_URL="postgres://shop@/postgres?host=$dir&port=5432"
psql "$DATABASE_URL" --quiet --no-psqlrc --file="$here/shop.sql"

settled() { grep -qiE 'ready to accept|in use' "$dir/redis.log"; }
until grep -qsi 'ready to accept' "$dir/redis.log"; do # again if the port was taken
	port=$((20000 + RANDOM % 10000))
	: >"$dir/redis.log"
	"$redis" --bind 127.0.0.1 --port $port --save '' --dir "$dir" >>"$dir/redis.log" &
	pids=($!)
	await Redis settled
done

export RECALC_CONFIG=$here/recalc.yaml CACHE_URL=redis://127.0.0.1:$port
printf '\n$ recalc watch install\n'
"$RECALC" watch install
set -m # Ctrl-C in psql is not for recalc.
ROLE=worker HOST=127.0.0.1 PORT=0 "$RECALC" serve >"$dir/recalc.log" 2>&1 </dev/null &
pids+=($!)
set +m

get() { "${redis%server}cli" -p $port get "shop_sellerStats_$1"; }
holds() { [[ $(get "$1") == *"$2"* ]]; }
show() { printf '\n$ redis-cli -p %s get shop_sellerStats_%s\n%s\n' $port "$1" "$(get "$1")"; }

await "the first values" holds 1 '"revenue":64.90'
show 1
update='update orders set total = 100 where id = 1'
printf '\n$ psql -c "%s"\n' "$update"
psql "$DATABASE_URL" --no-psqlrc --command="$update"
await "the update to arrive" holds 1 '"revenue":145.00'
show 1

if [ -t 0 ]; then
	printf '\nNow change sellers or orders yourself. To read a value:  \\! redis-cli -p %s get shop_sellerStats_2\n\\q ends it all.\n\n' $port
	psql "$DATABASE_URL" --no-psqlrc --quiet
fi
