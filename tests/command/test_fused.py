"""NVIDIA's fused paths, for long enough that a rare race would show. The models are small."""

from pathlib import Path

import numpy as np
import pytest

from support import MODEL, binary_rows, grey_rows, run, save, train

SMALL = ("--batch=24", "--threads=1")
LETTERS = np.random.default_rng(0).integers(0, 11, (200, 12))

# By the kernel that takes them.
JOBS = {
    "resident": (binary_rows(200, 100), ()),
    "resident, Adam": (binary_rows(200, 100), ("--optimizer=adam",)),
    "resident, teams": (binary_rows(200, 100), ("-k16",)),
    "resident, groups": (LETTERS, ("--visible=categorical", "-k2")),
    "tape": (binary_rows(200, 2100), ("--hidden=8",)),
    "tape, sparse": (np.random.default_rng(0).random((200, 3000)) < 0.001, ("--hidden=8",)),
    "tape, damping": (binary_rows(200, 100), ("--damping=2",)),
    "tape, pooled sums": (binary_rows(200, 1100), ("--hidden=8", "--damping=2")),
    "tape and sweeps": (binary_rows(200, 100), ("--l1=0.001", "-k12", "--chains=64")),
    "tape, tempering": (binary_rows(200, 100), ("--method=pt", "--temperatures=3")),
    "tape, groups": (LETTERS, ("--visible=categorical", "--l1b=0.01", "-k2")),
    "tape, dReLU": (LETTERS, ("--visible=categorical", "--hidden-units=drelu", "-k1")),
    "tape, Gaussian": (grey_rows(200, 100), ("--visible=gaussian",)),
}


# The kernels of large jobs take these on so few multiprocessors.
LARGE_JOBS = {
    "tiles": (2, binary_rows(200, 130), ("--hidden=70", "--batch=140")),
    "tiles, plain": (2, binary_rows(200, 130), ("--hidden=70", "--batch=20", "--no-centering")),
    "tiles, Adam": (2, binary_rows(200, 130), ("--hidden=70", "--batch=20", "--optimizer=adam")),
    "tall tiles and wgmma": (1, binary_rows(512, 250), ("--hidden=200", "--batch=512")),
    "wgmma on the tape": (2, binary_rows(256, 500), ("--hidden=128", "--batch=128")),
    "packed reals": (2, grey_rows(200, 100), ("--hidden=70", "--batch=50", "--visible=gaussian")),
}


def assert_equal_to_the_cpus(tensor, *command):
    command = (*command, "--updates=100000")
    run(*command, "-o", "expected", "--device=cpu")
    assert "slower kernels" not in run(*command, "-o", "found", *tensor).stderr
    assert Path("found").read_bytes() == Path("expected").read_bytes()


@pytest.mark.parametrize(("rows", "job"), JOBS.values(), ids=JOBS)
def test_a_long_training_has_the_cpus_bytes(tensor, rows, job):
    method = () if "--method=pt" in job else ("--method=pcd",)
    assert_equal_to_the_cpus(tensor, "train", save(rows), "--hidden=40", *method, *job, *SMALL)


@pytest.mark.parametrize(("count", "rows", "job"), LARGE_JOBS.values(), ids=LARGE_JOBS)
def test_a_long_training_of_a_large_job_has_the_cpus_bytes(tensor, monkeypatch, count, rows, job):
    monkeypatch.setenv("HARMONIUM_MULTIPROCESSORS", str(count))
    usual = ("--method=cd", "-k1", "--threads=3")
    assert_equal_to_the_cpus(tensor, "train", save(rows), *usual, *job)


def test_a_long_fine_tuning_has_the_cpus_bytes(tensor):
    train(binary_rows(200, 100), "--hidden=40,20", "--updates=3")
    labels = save(LETTERS[:, 0], "labels.npy")
    assert_equal_to_the_cpus(tensor, "finetune", MODEL, "data.npy", "--labels", labels, *SMALL)
