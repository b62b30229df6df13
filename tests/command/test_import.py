import io
import zipfile
from pathlib import Path

import numpy as np
import pytest

from support import MODEL, files_here, read_model, run, run_json

random = np.random.default_rng(0)
W, A, B = random.normal(size=(7, 4)), random.normal(size=7), random.normal(size=4)


def load(*options, save=np.savez, **arrays):
    save("rbm.npz", **arrays)
    return run_json("import", "rbm.npz", "-o", MODEL, *options)


def refusal(*options):
    message = run("import", "rbm.npz", "-o", MODEL, *options, status=1).stderr
    assert files_here() == ["rbm.npz"]
    return message


def check(weights=W, visible=A, hidden=B, step=2**-11):
    layer, _ = read_model()
    assert np.array_equal(layer["weight"], np.round(weights.T.astype("f4") / step) * step)
    assert np.array_equal(layer["visible_bias"], visible.astype("f4"))
    assert np.array_equal(layer["hidden_bias"], hidden.astype("f4"))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "arrays",
    [
        {"W": W, "a": A, "b": B},
        {"W": np.asfortranarray(W), "a": A, "b": B},
        {"w": W.T.copy(), "vbias": A, "hbias": B, "notes": np.array(["other", None])},
        {"components_": W.T, "intercept_visible_": A, "intercept_hidden_": B},
        {"vishid": W.astype(">f4"), "visbiases": A[None], "hidbiases": B[:, None]},
    ],
)
def test_common_names_and_layouts(arrays, save):
    result = load(save=save, **arrays)
    check()
    change = np.abs(read_model()[0]["weight"] - W.T).max()
    assert result == {"visible": 7, "hidden": 4, "largest_change": pytest.approx(change, rel=1e-3)}


def test_an_array_longer_than_the_readers_window():
    weights, visible = random.normal(size=(30000, 4)), random.normal(size=30000)
    load(save=np.savez_compressed, W=weights, a=visible, b=B)
    check(weights, visible)


def test_large_weights_widen_the_grid():
    weights = W * 40 / np.abs(W).max()
    assert 2**-11 < load(W=weights, a=A, b=B)["largest_change"] <= 2**-10
    check(weights, step=2**-9)


def test_the_model_claims_no_training_options():
    load(W=W, a=A, b=B)
    assert read_model()[1] == {"harmonium_format": "1"}
    assert run_json("info", MODEL)["options"] == {}


def test_ambiguous_names_are_asked_for():
    np.savez("rbm.npz", J=W, b=A, c=B)
    assert "--visible-bias one of: J, b, c" in refusal()
    assert "--hidden-bias one of" in refusal("--visible-bias=b")
    assert "no array K" in refusal("--visible-bias=b", "--hidden-bias=c", "--weight=K")
    load("--visible-bias=b", "--hidden-bias=c", "--weight=J", J=W, b=A, c=B)
    check()


def test_a_square_matrix_is_never_guessed():
    square = {"W": W[:4], "a": A[:4], "b": B}
    np.savez("rbm.npz", **square)
    assert "--weight-rows" in refusal()
    load("--weight-rows=visible", **square)
    check(W[:4], A[:4])
    load("--weight-rows=hidden", **square)
    check(W[:4].T, A[:4])
    load(components_=W[:4], a=A[:4], b=B)
    check(W[:4].T, A[:4])


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"W": W[:6]}, "array W: shape (6, 4) does not fit 7 visible and 4 hidden"),
        ({"W": A}, "array W: the weights must be a matrix"),
        ({"a": W}, "array a: the visible biases must be a vector"),
        ({"b": B[:0]}, "array b: the hidden biases must be a vector"),
        ({"b": B * [1, 1, np.nan, 1]}, "array b: element 2 is nan"),
        ({"W": W * 1e9}, "array W: element 0"),
        ({"W": W.astype(str)}, "array W: the array's elements are not plain"),
        ({"weights": W}, "cannot tell which array holds the weights"),
    ],
)
def test_unusable_arrays_are_named(arrays, expected):
    np.savez("rbm.npz", **{"W": W, "a": A, "b": B, **arrays})
    assert expected in refusal()


def test_damaged_archives_are_refused():
    np.savez("rbm.npz", W=W, a=A, b=B)
    whole = Path("rbm.npz").read_bytes()
    Path("rbm.npz").write_bytes(whole[:-30])
    assert "not a whole .npz" in refusal()
    Path("rbm.npz").write_bytes(whole.replace(W[3].tobytes(), W[2].tobytes()))
    assert "array W: the archive is damaged" in refusal()


def test_a_header_is_not_believed_before_its_bytes_are_there():
    units = np.zeros(2**20, bool)
    np.savez_compressed("rbm.npz", a=units, b=units[1:])
    header = io.BytesIO()
    claim = {"descr": "<f4", "fortran_order": False, "shape": (2**20, 2**20 - 1)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile("rbm.npz", "a") as archive:
        archive.writestr("W.npy", header.getvalue())
    assert "shorter than its header promises" in refusal()
