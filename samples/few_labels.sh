#!/bin/sh
# What pretraining gains when only 1,000 images have a label. Each of the two networks has its own
# settings, chosen with the last 10,000 images held out.
# DATA is a folder with MNIST's four files, or Fashion-MNIST's. The models go into the folder OUT.
# Usage: samples/few_labels.sh DATA OUT [OPTIONS OF BOTH TRAIN AND FINETUNE]
set -eu
harmonium=${HARMONIUM:-harmonium}
data=$1 out=$2
shift 2
images=$data/train-images-idx3-ubyte.gz

# A label is a byte, after a header of 8. A question mark stands for none.
gzip -dc "$data/train-labels-idx1-ubyte.gz" | od -An -v -j 8 -t u1 -w1 |
    awk '{ print (NR <= 1000 ? $1 : "?") }' >"$out/labels.txt"

"$harmonium" train "$images" -o "$out/stack.safetensors" \
    --hidden 500,500,2000 --method cd -k 1 --sparsity 0.1 --epochs 100 "$@"
"$harmonium" finetune "$out/stack.safetensors" "$images" -o "$out/pretrained.safetensors" \
    --labels "$out/labels.txt" --dropout 0.2 --input-dropout 0.2 --epochs 300 "$@"
"$harmonium" finetune "$out/stack.safetensors" "$images" -o "$out/scratch.safetensors" \
    --labels "$out/labels.txt" --from-scratch --dropout 0.1 --input-dropout 0.6 --epochs 1500 \
    --rate 0.003 --decay 1e-5 "$@"
for network in pretrained scratch; do
    "$harmonium" predict "$out/$network.safetensors" "$data/t10k-images-idx3-ubyte.gz" \
        --labels "$data/t10k-labels-idx1-ubyte.gz" --json
done
