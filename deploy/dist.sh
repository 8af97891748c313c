#!/bin/sh
# Usage: deploy/dist.sh [VERSION]
#
# Builds an archive for each platform, and SHA256SUMS, into dist/. VERSION
# defaults to what git describes. PLATFORMS and DIST override the list and the
# directory.
set -eu

cd "$(dirname "$0")/.."
version=${1:-$(git describe --tags --always --dirty)}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
dist=${DIST:-dist}

case $version in *[!A-Za-z0-9.+_-]*)
	echo "the version \"$version\" goes into file names; use only letters, digits and . + _ -" >&2
	exit 2
	;;
esac

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$dist" "$stage/archives"

# Only what git tracks, so that deploy/secrets can never be packed.
git ls-files -z README.md CHANGELOG.md 'LICENSE*' docs deploy ':!*.go' >"$stage/list"
tar -c -f "$stage/documents.tar" --null -T "$stage/list"

for platform in $platforms; do
	os=${platform%/*} arch=${platform#*/}
	name=recalc_${version}_${os}_$arch
	mkdir "$stage/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch \
		go build -trimpath -ldflags "-s -w -X main.release=$version" -o "$stage/$name/" ./cmd/recalc
	tar -x -f "$stage/documents.tar" -C "$stage/$name"
	tar -c -z -f "$stage/archives/$name.tar.gz" -C "$stage" "$name"
	echo "$dist/$name.tar.gz"
done

(cd "$stage/archives" && openssl dgst -sha256 -r ./*.tar.gz | sed 's| \*\./|  |' >SHA256SUMS)
mv "$stage/archives"/* "$dist"
echo "$dist/SHA256SUMS"
