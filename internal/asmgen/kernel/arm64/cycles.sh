#!/usr/bin/env bash
# Prints llvm-mca's estimate for each inner loop of the NEON kernel. It needs a recent LLVM on the PATH.
set -euo pipefail
cd "$(dirname "$0")/../../../kernel"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
GOARCH=arm64 go test -c -ldflags=-s=false -o "$scratch/kernel"

# An inner loop is a short branch backwards, over multiply-adds and no other branch.
for routine in sequentialNEONF32 tiledNEONF32 sequentialNEONF64 tiledNEONF64; do
  llvm-objdump --no-show-raw-insn "--disassemble-symbols=plabatch/internal/kernel.$routine.abi0" "$scratch/kernel" |
    awk -v prefix="$scratch/$routine" '
      { address = "0x" substr($1, 1, length($1) - 1); $1 = ""; line[NR] = $0; at[address] = NR }
      $2 ~ /^(b|cb|tb)/ {
        if ($2 ~ /^b\./ && at[$3] > branch) {
          body = ""
          for (i = at[$3]; i < NR; i++) body = body line[i] "\n"
          if (body ~ /fmla/) print body $2 " ." >(prefix "-" ++loops ".s")
        }
        branch = NR
      }'
done
for loop in "$scratch"/*.s; do
  printf '%s, %d multiply-adds:' "$(basename "$loop" .s)" "$(grep -c fmla "$loop")"
  for cpu in neoverse-n1 neoverse-v1 neoverse-v2 apple-m1; do
    llvm-mca -mtriple=aarch64 "-mcpu=$cpu" -iterations=1000 "$loop" | awk -v cpu=$cpu '/^Total Cycles/ { printf " %s %.1f", cpu, $3 / 1000 }'
  done
  echo
done
