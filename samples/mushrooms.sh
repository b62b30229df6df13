#!/bin/sh
# Parallel tempering, on data in distant clusters. With the same work, persistent CD stalls near -19
# nats. The settings were chosen on the validation rows.
# Usage: samples/mushrooms.sh TRAIN TEST MODEL [OPTIONS OF EVAL]
set -eu
harmonium=${HARMONIUM:-harmonium}
train=$1 test=$2 model=$3
shift 3

"$harmonium" train "$train" -o "$model" --hidden 23 --method pt --temperatures 10 -k 1 \
    --updates 20000 --batch 100 --rate 0.02 --schedule linear --momentum 0.9 --decay 1e-4
"$harmonium" eval "$model" "$test" "$@"
