#!/bin/sh
# Fewer rows than columns: small steps, and an early end. The settings were chosen on the validation
# rows.
# Usage: samples/nips.sh TRAIN TEST MODEL [OPTIONS OF EVAL]
set -eu
harmonium=${HARMONIUM:-harmonium}
train=$1 test=$2 model=$3
shift 3

"$harmonium" train "$train" -o "$model" --hidden 23 --method pcd -k 3 \
    --updates 3000 --batch 100 --rate 0.005 --schedule linear --momentum 0.9 --decay 0.005
"$harmonium" eval "$model" "$test" "$@"
