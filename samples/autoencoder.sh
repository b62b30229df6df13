#!/bin/sh
# A 784-1000-500-250-30 autoencoder. The settings were chosen with the last 10,000 images held out.
# DATA is a folder with MNIST's four files, or Fashion-MNIST's. The models go into the folder OUT.
# Usage: samples/autoencoder.sh DATA OUT [OPTIONS OF BOTH TRAIN AND FINETUNE]
set -eu
harmonium=${HARMONIUM:-harmonium}
data=$1 out=$2
shift 2
images=$data/train-images-idx3-ubyte.gz

"$harmonium" train "$images" -o "$out/stack.safetensors" \
    --hidden 1000,500,250,30 --method cd -k 1 "$@"
"$harmonium" finetune "$out/stack.safetensors" "$images" -o "$out/autoencoder.safetensors" \
    --batch 200 --epochs 100 "$@"
"$harmonium" predict "$out/autoencoder.safetensors" "$data/t10k-images-idx3-ubyte.gz" --json
