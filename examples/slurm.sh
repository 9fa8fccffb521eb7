#!/bin/sh
# Trains in eight shards. Submit it from a shared folder that holds sales/, and merge when all succeed:
#
#   job=$(sbatch --parsable slurm.sh)
#   sbatch --dependency="afterok:$job" --wrap "plabatch merge 'shards/*.parquet' --out models.parquet"
#
#SBATCH --job-name=plabatch
#SBATCH --array=0-7
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --time=2:00:00
set -eu

mkdir -p shards
# The 8 is written out, so that one task can be submitted again by itself.
exec plabatch train sales/ --label churned --by store --id customer \
  --shard "$SLURM_ARRAY_TASK_ID/8" --out "shards/$SLURM_ARRAY_TASK_ID.parquet" \
  --workers "$SLURM_CPUS_PER_TASK" --memory "${SLURM_MEM_PER_NODE}MiB"
