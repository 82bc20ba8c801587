#!/usr/bin/env bash
#SBATCH --job-name=tpcd-share
# One job of the array:  share.sbatch TPCD SHARES IN.tpc FOLDER [RECO_OPTION]...
set -euo pipefail
tpcd=$1 shares=$2 input=$3 result=$4/$SLURM_ARRAY_TASK_ID.tpc

# Only a share that has finished gets the name that the join looks for.
"$tpcd" reco "$input" -o "$result.partial" --share "$SLURM_ARRAY_TASK_ID/$shares" \
    --threads "${SLURM_CPUS_PER_TASK:-1}" "${@:5}"
mv -- "$result.partial" "$result"
