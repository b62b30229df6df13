#!/usr/bin/env python3
"""Pretrains two layers on images without labels, and fine-tunes them in PyTorch on a few with.

Needs numpy, torch and safetensors. It writes its files into the current folder.
"""

import os
import subprocess

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

CLASSES, LABELLED, TESTED = 10, 50, 1000


def harmonium(arguments: str) -> None:
    subprocess.run([os.environ.get("HARMONIUM", "harmonium"), *arguments.split()], check=True)


def make_images(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Each is one of ten patterns of 12 x 12 pixels from 0 to 255, with a third of them flipped."""
    labels = torch.arange(count) % CLASSES
    patterns = torch.rand(CLASSES, 144) < 0.5
    return 255.0 * (patterns[labels] ^ (torch.rand(count, 144) < 1 / 3)), labels


def make_features() -> nn.Sequential:
    """The network that `export` prints. It takes pixels from 0 to 255."""
    return nn.Sequential(nn.Linear(144, 64), nn.Sigmoid(), nn.Linear(64, 32), nn.Sigmoid())


def fine_tune(features: nn.Sequential, images: torch.Tensor, labels: torch.Tensor) -> float:
    """Learns the first rows' labels, and returns the accuracy on the last rows."""
    network = nn.Sequential(features, nn.Linear(32, CLASSES))
    # The first weights have the division by 255 in them, so their steps must be as much smaller.
    first, *others = network.parameters()
    groups = [{"params": [first], "lr": 0.01 / 255}, {"params": others, "lr": 0.01}]
    optimizer = torch.optim.Adam(groups)
    for _ in range(100):
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images[:LABELLED]), labels[:LABELLED]).backward()
        optimizer.step()
    return float((network(images[-TESTED:]).argmax(1) == labels[-TESTED:]).float().mean())


def main() -> None:
    torch.manual_seed(0)
    images, labels = make_images(5000 + TESTED)
    np.save("images.npy", images[:-TESTED].numpy())

    harmonium("train images.npy --scale 255 --hidden 64,32 --epochs 40 -o stack.safetensors")
    harmonium("export stack.safetensors -o state.safetensors")
    pretrained = make_features()
    pretrained.load_state_dict(load_file("state.safetensors"))

    fresh = make_features()
    fresh[0].weight.data /= 255
    print(f"accuracy from random weights: {fine_tune(fresh, images, labels):.3f}")
    print(f"accuracy after pretraining: {fine_tune(pretrained, images, labels):.3f}")


if __name__ == "__main__":
    main()
