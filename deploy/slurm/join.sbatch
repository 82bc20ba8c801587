#!/usr/bin/env bash
#SBATCH --job-name=tpcd-join
# Joins the shares' results in order:  join.sbatch SHARES FOLDER OUT.tpc
set -euo pipefail
shares=$1 folder=$2 output=$3

for ((share = 0; share < shares; share++)); do
    cat -- "$folder/$share.tpc"
done >"$folder/joined.tpc"
mv --no-target-directory -- "$folder/joined.tpc" "$output"

for ((share = 0; share < shares; share++)); do
    rm -f -- "$folder/$share.tpc" "$folder/$share.log"
done
rm -f -- "$folder/join.log"
rmdir --ignore-fail-on-non-empty -- "$folder"
