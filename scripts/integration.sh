#!/usr/bin/env bash
# Tests the built command against real ONNX Runtime, Spark executors, an S3 server, delta-rs and DuckDB, all on this machine.
#
#   scripts/integration.sh [onnx] [spark] [s3] [delta] [guide]     all five by default
#
# It needs Go and micromamba, and installs the rest from conda-forge.
#   PLABATCH_TOOLS  the folder to install in, which later runs reuse
#   PLABATCH_DATA   a folder of Parquet files, each with a column named label, to add to the ONNX test
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
tools=${PLABATCH_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/plabatch-integration}
[ $# -gt 0 ] || set -- onnx spark s3 delta guide
for suite; do
  case $suite in
    onnx | spark | s3 | delta | guide) ;;
    *) echo "usage: $0 [onnx] [spark] [s3] [delta] [guide]" >&2 && exit 2 ;;
  esac
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# provide NAME PROGRAM PACKAGE... makes the environment NAME, unless it already has PROGRAM.
provide() {
  [ -x "$tools/$1/bin/$2" ] ||
    micromamba create --yes --quiet --prefix "$tools/$1" --override-channels --channel conda-forge "${@:3}"
}

# check NAME SUITE runs a suite on the Python of the environment NAME.
check() {
  "$tools/$1/bin/python" -B "$root/scripts/integration/test_$2.py" --verbose
}

export PLABATCH=$scratch/plabatch
go -C "$root" build -o "$PLABATCH" ./cmd/plabatch

for suite; do
  echo "== $suite"
  if [ "$suite" = spark ]; then
    provide spark spark-submit pyspark pyarrow pandas openjdk=17
    JAVA_HOME=$tools/spark/lib/jvm check spark spark
    continue
  fi
  if [ "$suite" = delta ]; then
    provide delta python python pyarrow numpy deltalake
    check delta delta
    continue
  fi
  if [ "$suite" = guide ]; then
    provide guide python python pyarrow pandas python-duckdb
    check guide guide
    continue
  fi
  provide onnx check-model python pyarrow numpy onnx onnxruntime
  if [ "$suite" = s3 ]; then
    provide weed weed seaweedfs
    export WEED=$tools/weed/bin/weed
  fi
  check onnx "$suite"
done
echo "all passed: $*"
