"""Models made up for a test, and their exact distributions in float64."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from support import MODEL, free_energy, read_model


def random_layer(visible, hidden, scale=1.0, seed=0):
    """Its weights lie on the grid, and all its numbers are float32."""
    random = np.random.default_rng(seed)
    return {
        "weight": np.round(random.normal(0, scale, (hidden, visible)) * 2048) / 2048,
        "visible_bias": random.normal(size=visible).astype(np.float32).astype(np.float64),
        "hidden_bias": random.normal(size=hidden).astype(np.float32).astype(np.float64),
    }


def write_layers(layers, path=MODEL, **metadata):
    header, body = {"__metadata__": {"harmonium_format": "1", **metadata}}, b""
    for i, layer in enumerate(layers):
        for name, values in layer.items():
            offsets = [len(body), len(body) + 4 * values.size]
            tensor = {"dtype": "F32", "shape": values.shape, "data_offsets": offsets}
            header = {**header, f"layers.{i}.{name}": tensor}
            body += values.astype("<f4").tobytes()
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + body)
    return layers


def write_model(layer, path=MODEL):
    return write_layers([layer], path)[0]


def read_layers(path=MODEL):
    layers = defaultdict(dict)
    for name, values in read_model(path)[0].items():
        *place, part = name.split(".")
        layers[int(place[1]) if place else 0][part] = values
    return [layers[i] for i in range(len(layers))]


def all_states(units):
    return (np.arange(1 << units)[:, None] >> np.arange(units) & 1).astype(np.float64)


def log_z(layer):
    hidden, visible = layer["weight"].shape
    if hidden < visible:
        layer = {
            "weight": layer["weight"].T,
            "visible_bias": layer["hidden_bias"],
            "hidden_bias": layer["visible_bias"],
        }
    states = all_states(min(hidden, visible))
    blocks = np.array_split(states, 1 + len(states) // 4096)
    return np.logaddexp.reduce([np.logaddexp.reduce(-free_energy(layer, b)) for b in blocks])


def distribution(layer):
    """The probability of each of all_states(visible)."""
    return np.exp(-free_energy(layer, all_states(len(layer["visible_bias"]))) - log_z(layer))


def two_modes(visible=6, hidden=4, coupling=5.0):
    """All off or all on, with a barrier between that Gibbs sampling does not cross."""
    return {
        "weight": np.full((hidden, visible), coupling),
        "visible_bias": np.full(visible, -coupling * hidden / 2 + 0.25),
        "hidden_bias": np.full(hidden, -coupling * visible / 2),
    }


def random_stack(*units, scale=1.0):
    return [random_layer(*units[i : i + 2], scale, seed=i) for i in range(len(units) - 1)]


def random_network(*units, **metadata):
    """Writes a fine-tuned network, whose weights lie on a finer grid than an RBM's."""
    layers = [
        {"weight": layer["weight"] / 8, "hidden_bias": layer["hidden_bias"]}
        for layer in random_stack(*units, scale=4)
    ]
    return write_layers(layers, **metadata)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def upward(layers, rows):
    for layer in layers:
        rows = sigmoid(rows @ layer["weight"].T + layer["hidden_bias"])
    return rows


def table_of_reals(rows=60):
    """Columns far from standard, and a constant one."""
    table = np.random.default_rng(0).normal([0, 100, -3, 0.5, 7], [1, 30, 0.1, 2, 0], (rows, 5))
    return table.astype(np.float32).astype(np.float64)


def write_categories(path="table.csv", rows=60):
    """Writes two columns of words, and returns the rows one-hot."""
    picks = np.random.default_rng(0).integers((3, 2), size=(rows, 2))
    lines = [f"{['blue', 'green', 'red'][a]},{['big', 'small'][b]}\n" for a, b in picks]
    Path(path).write_text("colour,size\n" + "".join(lines))
    return np.hstack([np.eye(3)[picks[:, 0]], np.eye(2)[picks[:, 1]]])
