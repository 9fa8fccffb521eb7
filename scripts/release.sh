#!/usr/bin/env bash
# Builds the release archives and their checksums into dist/.
# Usage: scripts/release.sh [OS/ARCH...]
set -euo pipefail
cd "$(dirname "$0")/.."

[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
version=$(git describe --tags --always --dirty)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/dist"

for target in "$@"; do
  name=plabatch-${version//\//-}-${target/\//-}
  mkdir "$stage/$name"
  # Only tracked files, so that nothing left in examples/ by a trial is shipped.
  git ls-files -z --error-unmatch README.md LICENSE CHANGELOG.md docs examples |
    tar -cf - --null -T - | tar -xf - -C "$stage/$name"
  CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} \
    go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/$name/plabatch" ./cmd/plabatch
  tar -czf "$stage/dist/$name.tar.gz" -C "$stage" "$name"
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$stage/dist" && "${checksum[@]}" -- *.tar.gz >SHA256SUMS)
rm -rf dist
mv "$stage/dist" dist
ls dist
