"""Using stacks and fine-tuned networks, against float64."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from models import (
    all_states,
    distribution,
    random_network,
    random_stack,
    read_layers,
    sigmoid,
    table_of_reals,
    upward,
    write_categories,
    write_layers,
    write_model,
)
from support import (
    MODEL,
    REFERENCE,
    binary_rows,
    files_here,
    grey_rows,
    run,
    run_json,
    save,
    train,
    transform,
)

CLASSIFIER = {"network": "classifier", "classes": '["a","b","c"]'}
STRONG = ("--hidden", "6,4", "--updates", 60, "--batch", 10, "--rate", "0.01,0.2")


def decode(codes, *options):
    run("decode", MODEL, save(codes, "codes.npy"), "-o", "back.npy", *REFERENCE, *options)
    return np.load("back.npy")


def visible_inputs(layers, codes):
    for layer in reversed(layers[1:]):
        codes = sigmoid(codes @ layer["weight"] + layer["visible_bias"])
    return codes @ layers[0]["weight"] + layers[0]["visible_bias"]


def close(found, expected, within=1e-4):
    np.testing.assert_allclose(found, expected, rtol=0, atol=within)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_rows_go_up_to_any_layer_and_down_from_it(depth):
    layers = write_layers(random_stack(12, 7, 70, 3))[:depth]
    option = ("--layer", depth) if depth < 3 else ()
    codes = transform(grey_rows(), *option)
    close(codes, upward(layers, grey_rows()))
    close(decode(codes, *option), sigmoid(visible_inputs(layers, codes)))


def test_every_device_gives_the_same_bits_wherever_the_row_is(places):
    write_layers(random_stack(12, 2100, 5, scale=0.1))  # a block has 500 rows
    rows = grey_rows(1100)
    codes = transform(rows, "--device", "cpu")
    back = decode(codes, "--device", "cpu")
    some = [1099, 0, 499, 500]
    for place in places:
        assert np.array_equal(transform(rows[some], *place), codes[some]), place
        assert np.array_equal(decode(codes[some], *place), back[some]), place


def test_codes_come_back_from_csv_and_standard_input():
    write_layers(random_stack(12, 7, 3))
    text = run("transform", MODEL, save(grey_rows()), "-o", "-").stdout
    run("decode", MODEL, "-", "-o", "piped.npy", input=text)
    assert np.array_equal(np.load("piped.npy"), decode(transform(grey_rows())))


def test_wrong_codes_and_layers_are_refused():
    write_layers(random_stack(12, 7, 3))
    codes = np.full((5000, 3), 0.5)
    codes[4500, 1] = 1.5
    line = ("decode", MODEL, save(codes), "-o", "out.npy")
    assert "row 4501, column 2 of the codes is 1.5" in run(*line, status=1).stderr
    message = run(*line, "--layer", 1, status=1).stderr
    assert "3" in message
    assert "7" in message
    for layer in (0, 3, -1, "1x", 2**64 + 1):
        assert "from 1 to 2 for this model" in run(*line, "--layer", layer, status=2).stderr
    assert files_here() == ["data.npy", MODEL]


def test_gaussian_rows_go_up_standardised_and_come_back_in_their_units():
    table = table_of_reals()
    train(table, "--visible", "gaussian", *STRONG)
    mean, deviation = table.mean(0), np.where(table.std(0) > 0, table.std(0), 1)
    layers, codes = read_layers(), transform(table)
    close(codes, upward(layers, (table - mean) / deviation), 5e-4)
    close((decode(codes) - mean) / deviation, visible_inputs(layers, codes))
    run("sample", MODEL, "-n", 400, "--steps", 20, "-o", "out.npy")
    close((np.load("out.npy").mean(0) - mean) / deviation, 0, 0.3)


def test_categories_come_back_as_a_softmax_of_each_column():
    rows = write_categories()
    run("train", "table.csv", "--visible", "categorical", *STRONG, "-o", MODEL)
    run("transform", MODEL, "table.csv", "-o", "out.npy")
    layers, codes = read_layers(), np.load("out.npy")
    close(codes, upward(layers, rows))
    groups = np.hsplit(np.exp(visible_inputs(layers, codes)), [3])
    close(decode(codes), np.hstack([group / group.sum(1, keepdims=True) for group in groups]))


def belief(layers):
    """The probability of each of all_states(visible): the top RBM's, carried down."""
    chances = distribution(layers[-1])
    for layer in reversed(layers[:-1]):
        hidden, visible = map(all_states, layer["weight"].shape)
        on = sigmoid(hidden @ layer["weight"] + layer["visible_bias"])[:, None]
        chances = chances @ np.where(visible, on, 1 - on).prod(2)
    return chances


@pytest.mark.parametrize("tempering", [(), ("--temperatures", 3)])
@pytest.mark.lengthy
def test_samples_follow_the_model_as_a_deep_belief_network(tempering):
    layers = write_layers(random_stack(4, 3, 5, 2, scale=1.5))
    count = 20_000
    run("sample", MODEL, "-n", count, "--steps", 40, "-o", "out.npy", "--device", "cpu", *tempering)
    found = np.bincount((np.load("out.npy") @ 2 ** np.arange(4)).astype(int), minlength=16)

    def chi_square(chances):
        return ((found - count * chances) ** 2 / (count * chances)).sum()

    assert chi_square(belief(layers)) < 45  # 15 degrees of freedom: by chance once in 10,000
    assert min(chi_square(belief(layers[:1])), chi_square(belief(layers[:2]))) > 200


def test_every_device_draws_the_same_samples(places):
    write_layers(random_stack(16, 70, 9))
    for i, place in enumerate(places):
        run("sample", MODEL, "-n", 21, "--steps", 6, "-o", f"{i}.npy", *place)
        assert Path(f"{i}.npy").read_bytes() == Path("0.npy").read_bytes(), place


def test_an_upper_filter_is_the_sum_of_those_below():
    first, second = write_layers(random_stack(9, 4, 1))
    assert run_json("plot", MODEL, "-o", "out.png", "--layer", 1)["filters"] == 4
    result = run_json("plot", MODEL, "-o", "out.png")
    expected = (second["weight"] @ first["weight"]).reshape(3, 3)
    assert result["white"] == pytest.approx(abs(expected).max())
    pixels = np.asarray(Image.open("out.png"))[1:-1, 1:-1]
    zoom = len(pixels) // 3
    close(pixels[::zoom, ::zoom], 127.5 + 127.5 * expected / result["white"], 0.51)


def test_eval_score_and_fill_use_the_first_layer_and_say_so():
    write_model(write_layers(random_stack(12, 7, 3))[0], "first")
    data = save(binary_rows())
    of_stack, of_first = (run_json("eval", model, data) for model in (MODEL, "first"))
    assert of_stack["log_likelihood"] == of_first["log_likelihood"]
    assert (of_stack["layer"], of_stack["layers"]) == (1, 2)
    assert run("eval", MODEL, data).stdout.startswith("The first of 2 layers")
    gaps = save(np.where(binary_rows(seed=1), np.nan, binary_rows())[:2], "gaps.npy")
    for verb, rows in (("score", data), ("fill", gaps)):
        done = run(verb, MODEL, rows, "-o", "-")
        assert "layer 1 of 2 alone" in done.stderr
        assert done.stdout == run(verb, "first", rows, "-o", "-").stdout
        assert {"layer": 1, "layers": 2}.items() <= run_json(
            verb, MODEL, rows, "-o", "o.npy"
        ).items()


def test_the_stack_of_the_first_format_still_loads():
    kept = Path(__file__).parents[1] / "models" / "stack-1.safetensors"
    close(transform(grey_rows(), model=kept), upward(read_layers(kept), grey_rows()))
    assert run_json("info", kept)["options"]["method"] == "cd,pcd"


# ---- Fine-tuned networks ----


def test_a_classifier_gives_its_last_hidden_layer_and_has_no_way_back():
    layers = random_network(12, 9, 5, 3, **CLASSIFIER)
    close(transform(grey_rows()), upward(layers[:2], grey_rows()))
    close(transform(grey_rows(), "--layer", 1), upward(layers[:1], grey_rows()), 1e-6)
    assert "no way back" in run("decode", MODEL, "out.npy", "-o", "x.npy", status=1).stderr


def test_an_autoencoder_gives_its_linear_code_and_decodes_it():
    layers = random_network(12, 9, 3, 9, 12, network="autoencoder")
    below = upward(layers[:1], grey_rows())
    codes = transform(grey_rows())
    close(codes, below @ layers[1]["weight"].T + layers[1]["hidden_bias"])
    assert codes.min() < 0
    close(decode(codes), upward(layers[2:], codes))
    close(decode(below, "--layer", 1), upward(layers[2:], codes))
    assert "within 32 of 0" in run("decode", MODEL, save(codes * 100), "-o", "x.npy").stderr


@pytest.mark.parametrize(
    "line",
    ["eval data.npy", "score data.npy -o o.npy", "fill data.npy -o o.npy", "sample -o o.npy"],
)
def test_what_needs_an_rbm_refuses_a_network(line):
    random_network(12, 9, 3, **CLASSIFIER)
    verb, *rest = line.split()
    assert "is a fine-tuned classifier" in run(verb, MODEL, *rest, status=1).stderr


def test_no_layer_is_added_to_a_network():
    random_network(12, 9, 3, **CLASSIFIER)
    done = run("train", save(binary_rows()), "--on", MODEL, "-o", "more", status=1)
    assert "fine-tuned classifier" in done.stderr
