"""The recipes for deep networks: in full on a GPU, and for a moment on any machine."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

SAMPLES = Path(__file__).parents[2] / "samples"
HARMONIUM = os.environ.get("HARMONIUM", "harmonium")


def results(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def recipe(name, data, out, *options):
    return results(SAMPLES / f"{name}.sh", data, out, "--quiet", *options)


@pytest.fixture
def mnist():
    if "HARMONIUM_DATA" not in os.environ:
        pytest.skip("HARMONIUM_DATA is not set")
    if all(d["kind"] != "gpu" for d in results(HARMONIUM, "devices", "--json")[0]["devices"]):
        pytest.skip("the recipe is too slow without a GPU")
    return Path(os.environ["HARMONIUM_DATA"]) / "mnist"


def errors(name, mnist, out):
    """In per cent, as [seed][network]."""
    runs = [recipe(name, mnist, out, f"--seed={seed}") for seed in range(3)]
    found = np.array([[100 * (1 - network["accuracy"]) for network in run] for run in runs])
    print(f"{name}: test errors of {found.round(2).tolist()}")
    return found


def test_the_classifier(mnist, tmp_path):
    assert errors("classifier", mnist, tmp_path).mean() <= 1.25


def test_pretraining_pays_with_few_labels(mnist, tmp_path):
    pretrained, scratch = errors("few_labels", mnist, tmp_path).mean(0)
    assert pretrained <= 0.75 * scratch


def read_images(path):
    with gzip.open(path) as file:
        return np.frombuffer(file.read(), np.uint8, offset=16).reshape(-1, 784) / 255


def test_the_autoencoder(mnist, tmp_path):
    train, test = (
        read_images(mnist / f"{part}-images-idx3-ubyte.gz") for part in ("train", "t10k")
    )
    minor_axes = np.linalg.eigh(np.cov(train.T))[1][:, :-30]
    linear = np.square((test - train.mean(0)) @ minor_axes).sum(1).mean()
    [found] = recipe("autoencoder", mnist, tmp_path)
    print(
        f"squared error {found['squared_error']:.2f}, and {linear:.2f} by 30 principal components"
    )
    assert found["squared_error"] <= 3.5


def write_idx(path, array):
    sizes = b"".join(size.to_bytes(4, "big") for size in array.shape)
    path.write_bytes(gzip.compress(bytes([0, 0, 8, array.ndim]) + sizes + array.tobytes()))


@pytest.mark.parametrize(
    ("name", "figure", "count"),
    [
        ("classifier", "accuracy", 1),
        ("few_labels", "accuracy", 2),
        ("autoencoder", "squared_error", 1),
    ],
)
def test_a_recipe_runs(tmp_path, name, figure, count):
    random = np.random.default_rng(0)
    for part, rows in (("train", 40), ("t10k", 7)):
        images = random.integers(0, 256, (rows, 4, 4), np.uint8)
        write_idx(tmp_path / f"{part}-images-idx3-ubyte.gz", images)
        write_idx(tmp_path / f"{part}-labels-idx1-ubyte.gz", images[:, 0, 0] // 100)
    found = recipe(name, tmp_path, tmp_path, "--epochs=1", "--device=cpu")
    assert [(figure in result, result["rows"]) for result in found] == [(True, 7)] * count
