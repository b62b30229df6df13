from pathlib import Path

import pytest

from support import MODEL, binary_rows, grey_rows, read_model, run, run_json, save, train


@pytest.mark.parametrize("name", [MODEL, "no-extension"])
def test_a_model_is_described(name):
    train(binary_rows(), "--threshold", 0.5, model=name)
    _, metadata = read_model(name)
    del metadata["harmonium_format"]
    layers = [{"visible": 12, "hidden": 5}]
    wanted = {"kind": "model", "type": "stack", "layers": layers, "options": metadata}
    assert run_json("info", name) == wanted
    text = run("info", name).stdout
    assert "12 visible x 5 hidden" in text
    assert "threshold  0.5" in text


@pytest.mark.parametrize(("rows", "binary"), [(binary_rows(), True), (grey_rows(), False)])
def test_data_is_described(rows, binary):
    assert run_json("info", save(rows)) == {
        "kind": "data",
        "format": "npy",
        "rows": 40,
        "columns": 12,
        "visible": "binary",
        "units": 12,
        "binary": binary,
        "density": pytest.approx(rows.mean()),
        "missing": 0,
        "left_out": [],
    }


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_pipe_loses_no_rows(name):
    lines = run("info", name, "--threshold", 2, input="0 3\n5 9\n" * 10).stdout.splitlines()
    assert {"rows       20", "density    0.75"} <= set(lines)


def test_a_damaged_model_is_reported_as_one():
    Path(MODEL).touch()
    assert f"{MODEL} is cut off" in run("info", MODEL, status=1).stderr
