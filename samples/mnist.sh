#!/bin/sh
# For a GPU: many small steps. TRAIN is MNIST's grey images, which are sampled afresh for each batch,
# and TEST the binarised test set. The settings come from shorter runs, with 10,000 images held out.
# Usage: samples/mnist.sh TRAIN TEST MODEL [OPTIONS OF EVAL]
set -eu
harmonium=${HARMONIUM:-harmonium}
train=$1 test=$2 model=$3
shift 3

"$harmonium" train "$train" -o "$model" --hidden 500 --method pcd -k 10 --damping 64 \
    --updates 500000 --batch 256 --rate 0.015 --schedule linear --momentum 0.9 --decay 2e-5
"$harmonium" eval "$model" "$test" --ais-steps 100000 "$@"
