#!/bin/sh
# Usage: deploy/secrets.sh [DIRECTORY]
#
# Makes the secrets that the Compose file and the Kubernetes manifests refer to,
# in DIRECTORY or else deploy/secrets:
#
#   USER.password          one for each user of valkey/users.acl
#   users.acl              that file, with each password's hash for #<sha256>
#   cache-url, queue-url   where recalc finds the servers, with its login
#   jwt-secret
#
# A secret that exists is kept, so run it again after editing valkey/users.acl.
# There, leave the default user its grants. It is off, so nobody can use them,
# but Valkey replays its append-only file as that user, and drops what it may not do.
set -eu

here=$(dirname "$0")
dir=${1:-$here/secrets}

# The directory keeps other users out. Its files must be readable by the users
# of the containers that they are mounted in.
mkdir -p "$dir"
chmod 700 "$dir"
umask 022

secret() {
	[ -s "$dir/$1" ] || openssl rand -hex 32 >"$dir/$1"
	tr -d '\r\n' <"$dir/$1"
}

# An editor may have added carriage returns and a byte-order mark.
acl=$(LC_ALL=C tr -d '\r\357\273\277' <"$here/valkey/users.acl" | while read -r keyword user rules || [ -n "$keyword" ]; do
	case $rules in *'#<sha256>'*)
		password=$(secret "$user.password")
		case $password in '' | *[!A-Za-z0-9._~-]*)
			echo "$dir/$user.password goes into a URL, so it may hold only letters, digits and . _ ~ -" >&2
			exit 1
			;;
		esac
		hash=$(printf %s "$password" | openssl dgst -sha256 -r)
		rules="${rules%%<sha256>*}${hash%% *}${rules#*<sha256>}"
		;;
	esac
	[ -z "$keyword" ] || printf '%s %s %s\n' "$keyword" "$user" "$rules"
done)
printf '%s\n' "$acl" >"$dir/users.acl"

password=$(secret recalc.password)
for server in cache queue; do
	echo "redis://recalc:$password@$server:6379" >"$dir/$server-url"
done
secret jwt-secret >/dev/null
echo "The secrets are in $dir."
