#!/usr/bin/env python3
"""Time harmonium-mpi on several numbers of ranks, beside the cost model of docs/mpi.md.

Each rank has one CPU thread. The model takes the work that divides from one rank alone, and the
exchange from a job with almost no other work. Prints Markdown. For example:

    tools/scaling.py train-images-idx3-ubyte.gz --ranks 1,2,4,8,16
"""

import argparse
import json
import shlex
import subprocess
import tempfile
from pathlib import Path

from compare import TOOLS, markdown

LEAST_WIDE_BATCH = 136  # whole lanes whose sums need 32 bits, as a large job's do


def milliseconds(args: argparse.Namespace, ranks: int, batch: int, k: int) -> float:
    """Of one update, in one run."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*shlex.split(args.launcher), "-n", ranks, args.program, "train", args.data]
        command += ["--hidden", args.hidden, "--batch", batch, "-k", k, "--updates", args.updates]
        command += ["--method=pcd"]
        command += ["--device=cpu", "--threads=1", "--json", "--quiet", "-o", f"{folder}/model"]
        report = json.loads(subprocess.check_output(list(map(str, command))))
    return float(report["seconds"] / args.updates * 1000)


def least_times(args: argparse.Namespace, ranks: list[int], batch: int, k: int) -> dict[int, float]:
    """The numbers of ranks take turns, so that a machine's slow spell falls on all alike."""
    turns = [{n: milliseconds(args, n, batch, k) for n in ranks} for _ in range(args.repeats)]
    return {n: min(turn[n] for turn in turns) for n in ranks}


def counts(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", type=Path)
    add("--ranks", type=counts, default=[1, 2], help="numbers of ranks (default: 1,2)")
    add("--hidden", type=int, default=500, help="default: %(default)s")
    add("--batch", type=int, default=512, help="and as many chains (default: %(default)s)")
    add("-k", type=int, default=25, help="default: %(default)s")
    add("--updates", type=int, default=100, help="in each run (default: %(default)s)")
    add("--repeats", type=int, default=3, help="runs of each (default: %(default)s)")
    add("--launcher", default="mpirun --bind-to core", help="default: %(default)s")
    add("--program", type=Path, default=TOOLS.parent / "build/harmonium-mpi")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    ranks = sorted({1, *args.ranks})
    whole = least_times(args, ranks, args.batch, args.k)
    exchange = least_times(args, ranks, LEAST_WIDE_BATCH, 1)
    divided = whole[1] - exchange[1]
    rows = [
        [
            str(n),
            f"{whole[n]:.2f}",
            f"{whole[1] / whole[n]:.2f}×",
            f"{exchange[n]:.2f}",
            f"{divided / n + exchange[n]:.2f}",
        ]
        for n in ranks
    ]
    print(
        markdown(["ranks", "update, ms", "speed-up", "exchange, ms", "model, ms"], rows, labels=0)
    )


if __name__ == "__main__":
    main()
