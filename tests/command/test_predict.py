"""`predict`, against float64."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from models import random_network, random_stack, read_layers, upward, write_layers
from support import MODEL, REFERENCE, grey_rows, run, run_json, save

STORED = Path(__file__).resolve().parents[1] / "models"
ROWS = grey_rows(200)


def probabilities(layers, rows=ROWS):
    inputs = upward(layers[:-1], rows) @ layers[-1]["weight"].T + layers[-1]["hidden_bias"]
    return np.exp(inputs - np.logaddexp.reduce(inputs, 1, keepdims=True))


def classifier(*names):
    """Writes one that predicts every class. Returns its probabilities for ROWS."""
    layers = random_network(12, 30, len(names))
    layers[1]["weight"] *= 4
    centre = -upward(layers[:1], ROWS).mean(0) @ layers[1]["weight"].T
    layers[1]["hidden_bias"] = centre.astype(np.float32)
    write_layers(layers, network="classifier", classes=json.dumps(names))
    save(ROWS)
    assert len(set(probabilities(layers).argmax(1))) == len(names)
    return probabilities(layers)


def predict(rows, *options, model=MODEL):
    run("predict", model, save(rows, "rows.npy"), "-o", "out.npy", *options)
    return np.load("out.npy")


def read_csv(*options):
    run("predict", MODEL, "data.npy", "-o", "out.csv", *options)
    with Path("out.csv").open(newline="") as file:
        return list(csv.reader(file))


def test_probabilities_are_right_and_the_same_wherever_the_row_is(places):
    expected = classifier("a", "b", "c")
    found = predict(np.tile(ROWS, (30, 1)), "--probabilities", *REFERENCE)
    np.testing.assert_allclose(found[:200], expected, rtol=0, atol=1e-4)
    for place in places:
        assert np.array_equal(predict(ROWS[77:78], "--probabilities", *place)[0], found[4277])


def test_classes_keep_their_names():
    names = ["cat, big", 'a "dog"', "größe", "-1"]
    expected = classifier(*names).argmax(1)
    assert read_csv() == [["class"], *([names[i]] for i in expected)]
    assert "float32" in run("predict", MODEL, "data.npy", "-o", "out.npy", status=2).stderr
    classifier("7", "-1", "2.5", "10")
    assert np.array_equal(predict(ROWS).ravel(), np.array([7, -1, 2.5, 10])[expected])


def test_names_like_formulas_stay_text_and_serve_as_labels_again():
    names = ["=1+1", "+x", "-x", "@x"]
    expected = classifier(*names).argmax(1)
    assert read_csv("--probabilities")[0] == [f"'{name}" for name in names]
    assert read_csv()[1:] == [[f"'{names[i]}"] for i in expected]
    assert run_json("predict", MODEL, "data.npy", "--labels", "out.csv")["accuracy"] == 1


def test_accuracy_and_confusion_go_by_name():
    predicted = classifier("z", "x", "y").argmax(1)
    truth = np.where(np.arange(200) % 4, predicted, np.arange(200) % 5)
    names = np.array(["z", "x", "y", "strange", "?"])
    Path("labels.csv").write_text("class\n" + "\n".join(names[truth]) + "\n")
    line = ("predict", MODEL, "data.npy", "--labels", "labels.csv")
    result = run_json(*line)
    matrix = [[np.sum((truth == i) & (predicted == j)) for j in range(3)] for i in range(3)]
    assert result["classes"] == ["z", "x", "y"]
    assert result["confusion"] == matrix
    assert result["labelled_rows"] == 190
    assert result["accuracy"] == pytest.approx(np.sum(truth == predicted) / 190)
    done = run(*line)
    assert "10 of the labels name a class that the model lacks" in done.stderr
    assert done.stdout.splitlines()[-1].split() == [*map(str, matrix[2]), '"y"']
    before = Path("labels.csv").read_bytes()
    run(*line, "-o", "labels.csv", status=2)
    assert Path("labels.csv").read_bytes() == before


def test_the_networks_of_the_first_format_still_load():
    kept = STORED / "classifier-1.safetensors"
    found = predict(ROWS, "--probabilities", model=kept)
    np.testing.assert_allclose(found, probabilities(read_layers(kept)), rtol=0, atol=1e-4)
    kept = STORED / "autoencoder-1.safetensors"
    first, code, *decoder = read_layers(kept)
    expected = upward(decoder, upward([first], ROWS) @ code["weight"].T + code["hidden_bias"])
    np.testing.assert_allclose(predict(ROWS, model=kept), expected, rtol=0, atol=1e-3)
    error = run_json("predict", kept, "rows.npy")["squared_error"]
    assert error == pytest.approx(((ROWS - expected) ** 2).sum(1).mean(), rel=1e-3)


def test_what_has_no_classes_is_refused():
    line = ("predict", MODEL, save(ROWS), "-o", "out.npy")
    write_layers(random_stack(12, 5))
    assert "harmonium finetune" in run(*line, status=1).stderr
    random_network(12, 5, 12, network="autoencoder")
    assert "has no classes" in run(*line, "--probabilities", status=2).stderr


@pytest.mark.parametrize(
    ("units", "metadata", "message"),
    [
        ((12, 5, 2), {"network": "forest"}, "must be classifier or autoencoder"),
        ((12, 5, 2), {"network": "classifier"}, "a name for each unit"),
        ((12, 5, 2), {"network": "classifier", "classes": '["a"]'}, "a name for each unit"),
        ((12, 5, 2), {"network": "classifier", "classes": '["a",2]'}, "a name for each unit"),
        ((12, 5, 2), {"network": "classifier", "classes": '["a","a"]'}, "a name twice"),
        ((12, 2), {"network": "classifier", "classes": '["a","b"]'}, "does not fit"),
        ((12, 5, 11), {"network": "autoencoder"}, "does not fit"),
        ((12, 5, 5, 12), {"network": "autoencoder"}, "does not fit"),
        ((12, 5, 12), {"network": "autoencoder", "dropout": "2"}, "dropout"),
        ((12, 5, 12), {}, "visible_bias"),
    ],
)
def test_a_damaged_network_is_refused(units, metadata, message):
    random_network(*units, **metadata)
    error = run("predict", MODEL, save(ROWS), "-o", "out.csv", status=1).stderr
    assert MODEL in error
    assert message in error
