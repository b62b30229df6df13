#!/usr/bin/env python3
"""Compare harmonium.BernoulliRBM with scikit-learn's at equal settings, and print Markdown.

It needs the installed package. Times include the checking and the conversion of the array.
OMP_NUM_THREADS sets the threads of both. On a busy machine, set it to 1 and compare CPU times.

    tools/drop_in.py speed train-images-idx3-ubyte.gz
    tools/drop_in.py accuracy
"""

import argparse
import gzip
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import harmonium
from compare import markdown

KINDS = (neural_network.BernoulliRBM, harmonium.BernoulliRBM)
IDX_HEADER_BYTES, PIXELS = 16, 784
PARTIAL_FITS = 300
SETTINGS: list[dict[str, Any]] = [
    {},
    {"n_components": 100, "learning_rate": 0.06},
    {"n_components": 100, "learning_rate": 0.01, "n_iter": 40},
    {"n_components": 64, "batch_size": 100, "n_iter": 100},
]


def seconds(work: Callable[[Any, Any], object], rbm: Any, X: Any) -> tuple[float, float]:
    """On the clock, and of all cores."""
    clock, cpu = time.perf_counter(), time.process_time()
    work(rbm, X)
    return time.perf_counter() - clock, time.process_time() - cpu


def fit(rbm: Any, X: Any) -> None:
    rbm.fit(X)


def partial_fit(rbm: Any, X: Any) -> None:
    for batch in np.split(X[: PARTIAL_FITS * rbm.batch_size], PARTIAL_FITS):
        rbm.partial_fit(batch)


def speed(images: Path) -> str:
    pixels = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=IDX_HEADER_BYTES)
    rows = []
    for work, dtype, hidden, batch in [
        (fit, np.float64, 500, 100),
        (fit, np.float32, 500, 100),
        (partial_fit, np.float64, 500, 100),
        (partial_fit, np.float64, 256, 10),
    ]:
        X = np.divide(pixels.reshape(-1, PIXELS), 255, dtype=dtype)
        times = [seconds(work, kind(hidden, batch_size=batch, random_state=0), X) for kind in KINDS]
        rows.append([f"`{work.__name__}`", X.dtype.name, str(hidden), str(batch)])
        for theirs, ours in zip(*times, strict=True):
            rows[-1] += [f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}×"]
    job = ["call", "input", "hidden", "batch"]
    columns = ["scikit-learn, s", "Harmonium, s", "ratio"]
    return markdown([*job, *columns, *(f"CPU: {c}" for c in columns)], rows, labels=2)


def accuracy(seeds: int) -> str:
    X, y = load_digits(return_X_y=True)

    def percent(rbm: Any, seed: int) -> float:
        train, test, y_train, y_test = train_test_split(X / 16, y, test_size=0.3, random_state=seed)
        pipeline = make_pipeline(rbm, LogisticRegression(C=100, max_iter=5000))
        return 100 * float(pipeline.fit(train, y_train).score(test, y_test))

    rows = []
    for settings in SETTINGS:
        rows.append([", ".join(f"`{k}={v}`" for k, v in settings.items()) or "the defaults"])
        for kind in KINDS:
            scores = [percent(kind(**settings, random_state=seed), seed) for seed in range(seeds)]
            rows[-1].append(f"{np.mean(scores):.1f}")
    return markdown(["settings", "scikit-learn, %", "Harmonium, %"], rows, labels=1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    measures = parser.add_subparsers(dest="measure", required=True)
    measures.add_parser("speed").add_argument("images", type=Path, help="MNIST, as gzipped IDX")
    measures.add_parser("accuracy").add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    print(speed(args.images) if args.measure == "speed" else accuracy(args.seeds))


if __name__ == "__main__":
    main()
