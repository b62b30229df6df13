"""What train and finetune warn of, and the swap rates of tempering."""

import re
from itertools import pairwise

import numpy as np
import pytest

from models import all_states, log_z
from support import MODEL, free_energy, hidden_probabilities, read_model, run, run_json, save


def warnings(data, options):
    options += "" if "--method" in options else " --method=pcd"
    return run("train", save(data), "-o", MODEL, "--quiet", *options.split()).stderr


NOISE = np.random.default_rng(1).normal(size=(400, 60))


def clusters(noise):
    random = np.random.default_rng(0)
    centres = random.random((4, 60)) < 0.5
    return centres[random.integers(0, 4, 400)] ^ (random.random((400, 60)) < noise)


def test_dead_and_saturated_units_are_counted_and_explained():
    message = warnings(np.eye(4), "--hidden=5 --method=pcd --updates=20000 -k1 --rate=0.5")
    found = hidden_probabilities(read_model()[0], np.eye(4))
    dead, saturated = (found < 0.004).all(0).sum(), (found > 0.996).all(0).sum()
    assert f"5 of 5 hidden units ignore the data: {dead} are dead" in message
    assert f"{saturated} saturated" in message
    assert "lower --rate (now 0.5)" in message


def test_stuck_units_are_no_failure_while_most_work():
    data = clusters(0.3)
    assert not warnings(data, "--hidden=32 -k1 --rate=0.04 --no-centering --updates=5000")
    dead = (hidden_probabilities(read_model()[0], data) < 0.004).all(0).sum()
    assert 8 <= dead < 16


def test_chains_caught_in_clusters_are_explained():
    message = warnings(clusters(0.01), "--hidden=16 --method=pcd")
    assert "stopped mixing" in message
    assert "--method pt" in message


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (np.eye(4), "--hidden=5 --method=pcd --updates=3000"),
        (clusters(0.3), "--hidden=16"),
        (clusters(0.3), "--hidden=16 --sparsity=0.02"),
        (clusters(0.01), "--hidden=16 --method=pt"),
        (clusters(0.01), "--updates=1"),
        (np.ones((40, 6)), "--hidden=5"),
        (clusters(0.3) * 0.9 + 0.05, "--hidden=16"),
        (clusters(0.3) + NOISE / 10, "--hidden=16 --visible=gaussian"),
        (clusters(0.3) * 2, "--hidden=16 --visible=categorical"),
    ],
)
@pytest.mark.lengthy
def test_healthy_runs_get_no_warning(data, options):
    assert not warnings(data, options)


def independent_likelihood(rows):
    means = (rows.sum(0) + 1) / (len(rows) + 2)
    return np.log(np.where(rows, means, 1 - means)).sum(1).mean()


WILD = "--method=pcd --rate=3 --schedule=constant --updates=300 -k1 --decay=0"


@pytest.mark.parametrize(("hidden", "relation"), [(8, "is"), (20, "is at most")])
def test_a_model_worse_than_independent_columns_gets_both_figures(hidden, relation):
    rows = clusters(0.1)
    message = warnings(rows, f"--hidden={hidden} {WILD}")
    found = re.search(
        rf"worse than independent.*-likelihood {relation} (\S+), and theirs (\S+)\. ", message
    )
    layer = read_model()[0]
    exact = -free_energy(layer, rows).mean() - log_z(layer)
    assert -0.02 < float(found[1]) - exact < (0.02 if relation == "is" else 5)
    assert float(found[2]) == pytest.approx(independent_likelihood(rows), abs=0.01)
    assert "--method trajectory" in message


@pytest.mark.parametrize(
    "reading", ["--visible=categorical", "--visible=gaussian --rate=0.02 --batch=4"]
)
def test_other_kinds_are_compared_with_independent_columns_too(reading):
    assert "worse than independent" in warnings(clusters(0.1) * 2, f"--hidden=8 {WILD} {reading}")


def test_samples_far_from_the_data_are_reported_and_listed():
    rows = clusters(0.01)
    result = run_json("train", save(rows), "-o", MODEL, "--hidden=16", "--method=cd")
    run("sample", MODEL, "-n", 500, "-o", "samples.npy")
    gaps = np.load("samples.npy").mean(0) - rows.mean(0)
    assert (gaps**2).sum() > 0.1 * rows.var(0).sum()
    assert [text[:35] for text in result["warnings"]] == ["fresh samples are far from the data"]


def test_units_that_hardly_vary_are_found_whatever_their_mean():
    rows = clusters(0.3)
    message = warnings(rows, "--hidden=16 --method=pcd --decay=1")
    found = hidden_probabilities(read_model()[0], rows)
    assert found.std(0).max() < 0.02 < found.min() < found.max() < 0.98
    assert re.search("16 of 16 hidden units .* hardly vary.*--decay \\(now 1\\)", message)


def test_the_kept_model_is_the_one_that_is_judged():
    rows = clusters(0.1)
    options = f"--hidden=8 {WILD} --valid={save(rows, 'valid.npy')}"
    last, kept = warnings(rows, options), warnings(rows, f"{options} --keep-best")
    layer = read_model()[0]
    exact = -free_energy(layer, rows).mean() - log_z(layer)
    assert kept != last
    assert float(re.search(r"likelihood is (\S+),", kept)[1]) == pytest.approx(exact, abs=0.02)


def test_every_device_gives_the_same_warnings_and_swap_rates(places):
    options = ("--hidden=40", "--method=pt", "--updates=30", "--rate=3", "--chains=21")
    results = [run_json("train", save(clusters(0.1)), "-o", MODEL, *options, *p) for p in places]
    found = [(result["warnings"], result["swap_rates"]) for result in results]
    assert all(found[0])
    assert found == found[:1] * len(found)


@pytest.mark.lengthy
def test_swap_rates_are_those_of_the_tempered_distributions():
    rows = clusters(0.1)[:, :8]
    options = ("--hidden=4", "--method=pt", "--temperatures=3", "--chains=1000", "--updates=1500")
    found = run_json("train", save(rows), "-o", MODEL, *options)["swap_rates"]
    layer, v, h = read_model()[0], all_states(8), all_states(4)
    base = v @ np.log((rows.sum(0) + 1) / ((~rows).sum(0) + 1))
    ratios = (v @ layer["visible_bias"] - base)[:, None] + (
        v @ layer["weight"].T + layer["hidden_bias"]
    ) @ h.T
    weights = [np.exp(base[:, None] + beta * ratios).ravel() for beta in (1, 2 / 3, 1 / 3)]
    chances = np.exp(np.minimum(0, (ratios.ravel() - ratios.reshape(-1, 1)) / 3))
    expected = [a @ chances @ b / a.sum() / b.sum() for a, b in pairwise(weights)]
    assert max(expected) < 0.8
    assert found == pytest.approx(expected, abs=0.03)


def test_patience_ends_a_training_too():
    options = (
        "--valid",
        save(NOISE > 0, "valid.npy"),
        "--patience=3",
        "--method=pcd",
        "--epochs=500",
    )
    result = run_json("train", save(clusters(0.1)), "-o", MODEL, "--hidden=8", *options)
    assert result["updates"] == result["best_updates"] + 3 * 4


def under_an_outlier(rows):
    return np.vstack([rows[1:] / 50 + 0.01 + NOISE[1:] / 1000, np.ones(60)])


def in_a_band(rows):
    return 0.49 + rows / 50 + NOISE / 100


@pytest.mark.parametrize(
    ("rows", "narrow"),
    [
        (in_a_band(clusters(0.1)), True),
        (under_an_outlier(clusters(0.1)), True),
        (NOISE > 2, False),
        (np.where(NOISE > 1.5, NOISE / 10, 0), False),  # as the weights of words
        (np.clip(clusters(0.1) / 2 + 0.25 + NOISE / 10, 0, 1), False),  # as photographs
    ],
)
def test_a_narrow_band_is_said_to_want_gaussian_units(rows, narrow):
    assert ("--visible gaussian" in warnings(rows, "--hidden=4 --updates=2")) == narrow


def finetuned(rows, labels, reading="", *options):
    warnings(rows, f"--hidden=16 --method=pcd {reading}")
    arguments = (MODEL, "data.npy", "--labels", save(labels, "labels.npy"), "-o", "net")
    return " ".join(run_json("finetune", *arguments, *options)["warnings"])


@pytest.mark.lengthy
def test_constant_features_are_reported_with_remedies_that_work():
    rows, labels = in_a_band(clusters(0.1)), clusters(0)[:, :6] @ (1 << np.arange(6))
    assert re.search("constant features.*--visible gaussian", finetuned(rows, labels))
    assert not finetuned(rows, labels, "--visible=gaussian")
    assert "constant features" not in finetuned(rows, labels, "", "--from-scratch")


@pytest.mark.lengthy
def test_a_network_that_guesses_the_commonest_class_is_reported():
    labels = (NOISE[:, 0] > 0.5).astype(int)
    message = finetuned(clusters(0.1), labels, "", "--decay=1")
    assert f"that class has {100 - 100 * labels.mean():.1f}%" in message
    assert "constant features" not in message
