"""The updates of fine-tuning, against finite differences of the loss in float64."""

import json
from pathlib import Path

import numpy as np
import pytest

from models import random_network, sigmoid, write_categories, write_layers
from support import MODEL, REFERENCE, grey_rows, run, save

ROWS = 7
LABELS = np.arange(ROWS) % 3
MEANS, DEVIATIONS = [0, 100, -3, 0.5, 7], [1, 30, 0.125, 2, 4]
KINDS = ["classifier", "binary", "gaussian", "categorical"]


def prepare(kind, rows=ROWS):
    """Writes a network and its data. Returns the layers, each with the biases as its last row, the
    inputs, the targets, and the arguments that name the data."""
    metadata, units = {"network": "autoencoder"}, (5, 9, 3, 8, 5)
    inputs = targets = grey_rows(rows, 5) * 0.9 + 0.1
    arguments = [save(inputs)]
    if kind == "classifier":
        metadata, units = {"network": kind, "classes": '["0","1","2"]'}, (5, 9, 8, 3)
        targets = np.eye(3)[LABELS[:rows]]
        arguments += ["--labels", save(LABELS[:rows], "labels.npy")]
    elif kind == "gaussian":
        inputs = targets = np.round((inputs * 4 - 2.1) * 2048) / 2048
        save(inputs * DEVIATIONS + MEANS)
        metadata |= {
            "visible": kind,
            "column_means": json.dumps(MEANS),
            "column_deviations": json.dumps(DEVIATIONS),
            "gaussian_step_exponent": "-11",
        }
    elif kind == "categorical":
        inputs = targets = write_categories(rows=rows)
        arguments = ["table.csv"]
        metadata |= {
            "visible": kind,
            "column_names": '["colour","size"]',
            "column_categories": '[["blue","green","red"],["big","small"]]',
        }
    layers = random_network(*units, **metadata)
    matrices = [np.vstack([layer["weight"].T, layer["hidden_bias"]]) for layer in layers]
    return matrices, inputs, targets, arguments


def loss(kind, layers, x, targets, gains):
    for i, (layer, gain) in enumerate(zip(layers, gains, strict=True)):
        y = (x * gain) @ layer[:-1] + layer[-1]
        x = y if kind != "classifier" and i == 1 else sigmoid(y)
    if kind == "gaussian":
        return ((targets - y) ** 2).sum() / 2 / len(y)
    if kind == "binary":
        return (np.logaddexp(0, y) - targets * y).sum() / len(y)
    totals = sum(np.logaddexp.reduce(group, 1) for group in np.array_split(y, len(y.T) // 2, 1))
    return (totals.sum() - (targets * y).sum()) / len(y)


def gradients(kind, layers, inputs, targets, gains=None):
    found = [np.zeros_like(layer) for layer in layers]
    for layer, gradient in zip(layers, found, strict=True):
        for place in np.ndindex(layer.shape):
            kept = layer[place]
            for sign in (1, -1):
                layer[place] = kept + sign * 1e-5
                value = loss(kind, layers, inputs, targets, gains or [1] * len(layers))
                gradient[place] += sign * value / 2e-5
            layer[place] = kept
    return found


def changes(layers, *arguments):
    """What fine-tuning adds to the parameters. A checkpoint has them before they are rounded."""
    run("finetune", MODEL, *arguments, "-o", "net", "--checkpoint=c", *REFERENCE)
    contents = Path("c").read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    header = json.loads(contents[8:start])
    offsets = [header[f"training.{i}.weights"]["data_offsets"][0] for i in range(len(layers))]
    return [
        np.frombuffer(contents, "<f4", layer.size, start + offset).reshape(layer.shape) - layer
        for layer, offset in zip(layers, offsets, strict=True)
    ]


def measured_gradients(layers, *arguments):
    return [-c for c in changes(layers, *arguments, "--updates=1", "--optimizer=sgd", "--rate=1")]


def assert_close(found, expected, share=1e-3):
    """Weights and biases each, within a share of their largest. A code's step is 2^-10."""
    for ours, theirs in zip(found, expected, strict=True):
        for part in (np.s_[:-1], np.s_[-1]):
            largest = np.abs(theirs[part]).max()
            assert largest > 1e-4
            np.testing.assert_allclose(ours[part], theirs[part], rtol=0, atol=share * largest)


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_match_finite_differences(kind):
    layers, inputs, targets, arguments = prepare(kind)
    found = measured_gradients(layers, *arguments)
    assert_close(found, gradients(kind, layers, inputs, targets))
    with pytest.raises(AssertionError):  # the check sees an input that is 1% off
        assert_close(found, gradients(kind, layers, inputs * 1.01, targets))


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_with_dropout_are_those_of_the_thinned_network(kind):
    """With one row, the units that were dropped are those whose weights stay."""
    layers, inputs, targets, arguments = prepare(kind, rows=1)
    shares = [0.2, 0.4, 0.4] if kind == "classifier" else [0.2, 0.4, 0, 0.4]
    found = measured_gradients(layers, *arguments, "--input-dropout=0.2", "--dropout=0.4")
    kept = [gradient[:-1].any(1) for gradient in found]
    assert all(
        units.all() == (share == 0) for units, share in zip(kept[1:], shares[1:], strict=True)
    )
    gains = [units / (1 - share) for units, share in zip(kept, shares, strict=True)]
    assert_close(found, gradients(kind, layers, inputs, targets, gains))


def test_dropout_takes_its_share_of_the_units():
    layers = random_network(1000, 1000, 2, network="classifier", classes='["0","1"]')
    layers[0]["weight"] /= 64
    layers[1]["weight"] /= 64
    write_layers(layers, network="classifier", classes='["0","1"]')
    matrices = [np.vstack([layer["weight"].T, layer["hidden_bias"]]) for layer in layers]
    arguments = (save(np.ones((1, 1000))), "--labels", save([1], "labels.npy"))
    found = measured_gradients(matrices, *arguments, "--input-dropout=0.2", "--dropout=0.6")
    assert [1 - g[:-1].any(1).mean() for g in found] == pytest.approx([0.2, 0.6], abs=0.05)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_two_updates_by_hand(optimizer):
    layers, inputs, targets, arguments = prepare("classifier")
    options = ("--updates=2", "--rate=0.1", "--momentum=0.5", "--decay=0.01", "--schedule=linear")
    found = changes(layers, *arguments, *options, "--optimizer", optimizer)
    now = [layer.copy() for layer in layers]
    velocities, squares = [0] * 3, [0] * 3
    for t, rate in [(1, 0.1), (2, 0.05)]:
        for i, gradient in enumerate(gradients("classifier", now, inputs, targets)):
            gradient[:-1] += 0.01 * now[i][:-1]
            if optimizer == "sgd":
                velocities[i] = 0.5 * velocities[i] - rate * gradient
                now[i] += velocities[i]
            else:
                velocities[i] = 0.5 * velocities[i] + 0.5 * gradient
                squares[i] = 0.999 * squares[i] + 0.001 * gradient**2
                root = np.sqrt(squares[i] / (1 - 0.999**t))
                now[i] -= rate * velocities[i] / (1 - 0.5**t) / root
    expected = [after - before for after, before in zip(now, layers, strict=True)]
    assert_close(found, expected, 1e-3 if optimizer == "sgd" else 1e-2)
