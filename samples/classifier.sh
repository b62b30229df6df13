#!/bin/sh
# A 784-500-500-2000-10 classifier. The settings were chosen with the last 10,000 images held out.
# DATA is a folder with MNIST's four files, or Fashion-MNIST's. The models go into the folder OUT.
# Usage: samples/classifier.sh DATA OUT [OPTIONS OF BOTH TRAIN AND FINETUNE]
set -eu
harmonium=${HARMONIUM:-harmonium}
data=$1 out=$2
shift 2
images=$data/train-images-idx3-ubyte.gz

"$harmonium" train "$images" -o "$out/stack.safetensors" \
    --hidden 500,500,2000 --method cd -k 1 --sparsity 0.1 --epochs 200 "$@"
"$harmonium" finetune "$out/stack.safetensors" "$images" -o "$out/classifier.safetensors" \
    --labels "$data/train-labels-idx1-ubyte.gz" --dropout 0.2 --input-dropout 0.3 --epochs 60 "$@"
"$harmonium" predict "$out/classifier.safetensors" "$data/t10k-images-idx3-ubyte.gz" \
    --labels "$data/t10k-labels-idx1-ubyte.gz" --json
