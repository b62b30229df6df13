"""sample, fill and parallel tempering, beside enumerated distributions."""

import io
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from models import all_states, distribution, log_z, random_layer, two_modes, write_model
from support import (
    HARMONIUM,
    MODEL,
    binary_rows,
    files_here,
    free_energy,
    grey_rows,
    read_model,
    run,
    run_json,
    save,
    train,
)

CPU = ("--device", "cpu")


def sample(count, *options):
    run("sample", MODEL, "-n", count, "-o", "out.npy", *CPU, *options)
    return np.load("out.npy")


def fill(rows, *options):
    run("fill", MODEL, save(rows), "-o", "out.npy", *CPU, *options)
    return np.load("out.npy")


def fill_text(text, *options):
    done = run("fill", MODEL, "-", "-o", "-", *CPU, *options, input=text)
    return np.loadtxt(io.StringIO(done.stdout), np.float32, delimiter=",", ndmin=2)


def deviations(chi_square, freedom):
    """How far it lies above its mean, as a standard normal variable, by Wilson and Hilferty."""
    variance = 2 / (9 * freedom)
    return (np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance)


def misfit(samples, layer):
    """Pearson's test of the samples against the model. Rare states share one bin."""
    expected = distribution(layer) * len(samples)
    numbers = samples.astype(int) @ (1 << np.arange(samples.shape[1]))
    counts = np.bincount(numbers, minlength=len(expected))
    bins = np.unique(np.where(expected < 10, -1, np.arange(len(expected))), return_inverse=True)[1]
    counts, expected = np.bincount(bins, counts), np.bincount(bins, expected)
    return deviations(((counts - expected) ** 2 / expected).sum(), len(counts) - 1)


# ---- sample ----


@pytest.mark.parametrize("method", [(), ("--temperatures=3",)], ids=["gibbs", "tempered"])
@pytest.mark.lengthy
def test_samples_follow_the_model(method):
    layer = write_model(random_layer(6, 4, 1.5))
    samples = sample(50_000, "--steps=50", *method)
    assert set(np.unique(samples)) == {0, 1}
    assert abs(misfit(samples, layer)) < 3.5
    layer["weight"] *= 0.95
    assert misfit(samples, layer) > 3.5


@pytest.mark.lengthy
def test_tempering_weighs_modes_that_gibbs_sampling_cannot_leave():
    layer = write_model(two_modes())
    assert misfit(sample(3000, "--steps=200"), layer) > 5
    assert misfit(sample(3000, "--steps=200", "--temperatures=8"), layer) < 3.5


def test_no_sample_repeats_and_the_seed_decides():
    write_model(random_layer(1100, 2, 0.1))
    samples = sample(4100, "--steps=2")  # several blocks
    assert len(np.unique(np.packbits(samples > 0, axis=1), axis=0)) == 4100
    assert np.array_equal(sample(9, "--steps=2"), samples[:9])
    assert not np.array_equal(sample(9, "--steps=2", "--seed=1"), samples[:9])


def test_csv_holds_the_same_samples():
    write_model(random_layer(6, 4))
    run("sample", MODEL, "-o", "out.csv")
    assert np.array_equal(np.loadtxt("out.csv", delimiter=","), sample(100))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-n 0 -o out.npy", "-n takes a whole number"),
        ("-n 1e3 -o out.npy", "-n takes a whole number"),
        ("-o out.jpg", ".npy, .csv, .png or .fasta"),
        ("-o out.csv --shape 2x3", "--shape is for pictures"),
        ("-o out.png --shape 2x2", "6"),
    ],
)
def test_wrong_usage_of_sample(options, message):
    write_model(random_layer(6, 4))
    assert message in run("sample", MODEL, *options.split(), status=2).stderr
    assert files_here() == [MODEL]


@pytest.mark.parametrize("verb", [("sample",), ("fill", "data.npy")], ids=lambda verb: verb[0])
def test_long_chains_can_be_interrupted(verb):
    write_model(random_layer(300, 300))
    save(np.full((50, 300), np.nan))
    command = [HARMONIUM, verb[0], MODEL, *verb[1:], "-o", "out.csv", "--steps=4000000", *CPU]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while len(files_here()) == 2 or b"device" not in process.stderr.readline():
            assert process.poll() is None
        process.terminate()
        process.communicate()
    assert process.returncode == -signal.SIGTERM
    assert files_here() == ["data.npy", MODEL]


def test_samples_beyond_memory_stream():
    write_model(random_layer(20_000, 2))
    Path("pipe.npy").symlink_to("/dev/stdout")
    command = [HARMONIUM, "sample", MODEL, "-n", "2000000", "--steps=1", "-o", "pipe.npy", *CPU]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert len(process.stdout.read(30 << 20)) == 30 << 20  # of 160 GB
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
    assert int(status.split("VmHWM:")[1].split()[0]) < 500_000


# ---- fill ----


def conditional_means(layer, row):
    states = all_states(len(row))
    chances = distribution(layer) * np.all((states == row) | np.isnan(row), axis=1)
    return chances @ states / chances.sum()


@pytest.mark.lengthy
def test_filled_cells_are_the_conditional_probabilities():
    """Every pattern of 0, 1 and missing, with the error's size taken from the spread over seeds."""
    layer = write_model(random_layer(5, 4, 1.5))
    rows = np.array([0, 1, np.nan])[np.indices([3] * 5).reshape(5, -1).T]
    expected = np.array([conditional_means(layer, row) for row in rows])
    runs = np.array([fill(rows, "--steps=400", "--seed", seed) for seed in range(16)], np.float64)
    assert np.array_equal(runs[0][~np.isnan(rows)], rows[~np.isnan(rows)])
    assert np.abs(runs - expected).max() < 0.08

    incomplete = np.flatnonzero(np.isnan(rows).any(1))
    first_gap = np.isnan(rows[incomplete]).argmax(1)  # one cell a row, to be independent
    errors = (runs - expected)[:, incomplete, first_gap]
    t = errors.mean(0) / errors.std(0, ddof=1) * np.sqrt(16)
    assert abs(deviations((t**2).sum() * 13 / 15, len(t))) < 4  # t has variance 15 / 13


@pytest.mark.parametrize("gap", ["", "?", "NA", "nan", " "])
def test_a_missing_cell_is_never_read_as_0(gap):
    layer = write_model(random_layer(3, 4, 2))
    text = f"1,{gap},0\n{gap},1,1\n0,0,{gap}\n{gap},{gap},{gap}\n1,0,1\n"
    nan = np.nan
    rows = np.array([[1, nan, 0], [nan, 1, 1], [0, 0, nan], [nan, nan, nan], [1, 0, 1]])
    expected = [conditional_means(layer, row) for row in rows]
    np.testing.assert_allclose(fill_text(text, "--steps=10000"), expected, 0, 0.02)

    Path("gaps.csv").write_text(text)
    for line in (
        f"eval {MODEL} gaps.csv",
        f"score {MODEL} gaps.csv -o out.npy",
        f"transform {MODEL} gaps.csv -o out.npy",
        "train gaps.csv -o other",
    ):
        error = run(*line.split(), status=1).stderr
        assert "gaps.csv: row 1, column 2: the cell is missing" in error
        assert "harmonium fill" in error


def test_fill_reads_values_as_training_did():
    train(binary_rows(columns=3) * 9, "--threshold=4")
    expected = fill(np.array([[1, np.nan, 0], [np.nan] * 3]), "--threshold=0.5")
    assert np.array_equal(fill_text("7\t\t2\n?\t?\t?\n"), expected)
    assert np.array_equal(fill(np.asfortranarray([[7, np.nan, 2], [np.nan] * 3])), expected)
    assert "threshold" not in run("fill", MODEL, "-", "-o", "-", input="?,?,?\n").stderr


def test_grey_cells_are_kept_and_count_by_their_chances():
    layer = write_model(two_modes(2, 3, 2))
    ends = [conditional_means(layer, np.array([known, np.nan]))[1] for known in (0, 1)]
    assert abs(ends[0] - ends[1]) > 0.1
    greys = np.linspace(0.2, 0.3, 400)
    filled = fill(np.column_stack([greys, np.full(400, np.nan)]), "--steps=200")
    np.testing.assert_allclose(filled[:, 0], greys, 0, 1e-5)
    assert filled[:, 1].mean() == pytest.approx(0.75 * ends[0] + 0.25 * ends[1], abs=0.02)


def test_a_filled_row_does_not_depend_on_its_neighbours():
    write_model(random_layer(600, 5, 0.3))
    rows = grey_rows(1000, 600)
    rows[5:, ::7] = np.nan
    together = fill(rows, "--steps=4")
    for row in (0, 5, 824, 825, 999):  # a block has 820 rows
        assert fill(rows[row : row + 1], "--steps=4").tobytes() == together[row].tobytes()


# ---- Training by parallel tempering ----


@pytest.mark.lengthy
def test_tempering_keeps_all_of_three_distant_clusters():
    """PCD's chains cannot leave a cluster, so it loses sight of the others."""
    centres = np.random.default_rng(0).random((3, 48)) < 0.5
    shares = np.array([0.5, 0.3, 0.2])
    rows = np.repeat(centres, [100, 60, 40], axis=0)
    options = "--hidden=12 --updates=4000 --chains=13 --batch=100 --rate=0.02 --decay=1e-4"

    def shortfall(*method):
        train(rows, *options.split(), "--optimizer=sgd", *CPU, *method)
        layer = read_model()[0]
        return shares @ np.log(shares) + free_energy(layer, rows).mean() + log_z(layer)

    assert shortfall("--method=pcd", "-k11") > 10
    assert shortfall("--method=pt", "-k1") < 1.5
    assert (read_model()[1]["method"], read_model()[1]["temperatures"]) == ("pt", "10")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--temperatures 4", "give --method pt"),
        ("--method pt --temperatures 1024 --chains 2000", "lower --chains or --temperatures"),
    ],
)
def test_wrong_usage_of_tempering(options, message):
    done = run("train", save(binary_rows()), "-o", MODEL, *options.split(), status=2)
    assert message in done.stderr


def test_every_device_writes_the_same_bytes(places):
    rows = grey_rows(19, 131)
    gaps = save(np.where(rows < 0.3, np.nan, rows), "gaps.npy")
    lines = [
        ("sample", MODEL, "-n11", "--steps=9", "-o", "a.npy"),
        ("sample", MODEL, "-n11", "--steps=9", "--temperatures=4", "-o", "b.png"),
        ("fill", MODEL, gaps, "--steps=9", "-o", "c.npy"),
    ]
    results = []
    for place in places:
        train(rows, "--temperatures=5", "--method=pt", "--chains=11", "-k2", "--updates=9", *place)
        for line in lines:
            run_json(*line, *place)
        results.append([Path(name).read_bytes() for name in (MODEL, "a.npy", "b.png", "c.npy")])
    assert all(result == results[0] for result in results)
