"""Labels, indices and names: what is left out, and how later data meets a model's columns."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import MODEL, REFERENCE, binary_rows, read_model, run, run_json, save, transform

ROWS = binary_rows(40, 4).astype(int)
FRAME = pd.DataFrame(ROWS, columns=list("abcd"))
DIGITS = np.arange(40) * 7 % 10


def fit(path, *options):
    return run("train", path, "-o", MODEL, "--hidden", 3, "--epochs", 2, *REFERENCE, *options)


def features(path, *options):
    run("transform", MODEL, path, "-o", "features.npy", *REFERENCE, *options)
    return np.load("features.npy")


def table(frame, name="data.csv", **how):
    frame.to_csv(name, **{"index": False, **how})
    return name


@pytest.mark.parametrize("options", [[], ["--threshold", 0.5], ["--scale", 50]])
@pytest.mark.parametrize(
    ("frame", "how", "note"),
    [
        (FRAME, {"index": True}, "column 1 (index)"),
        (FRAME, {"index": True, "header": False}, "column 1 (index)"),
        (FRAME.rename_axis("row"), {"index": True}, "column 1 'row' (index)"),
        (FRAME.assign(Class=DIGITS), {}, "column 5 'Class' (label)"),
        (FRAME.assign(y=DIGITS % 2), {}, "column 5 'y' (label)"),
        (FRAME.assign(animal="cat"), {}, "column 5 'animal' (text)"),
    ],
)
def test_a_label_or_an_index_is_left_out_with_a_note(frame, how, note, options):
    assert f"left out {note}" in fit(table(frame, **how), *options).stderr
    assert read_model()[0]["weight"].shape == (3, 4)


def test_a_label_without_a_telling_name_is_not_learned_in_silence():
    path = table(FRAME.assign(digit=DIGITS))
    refusal = run("train", path, "-o", MODEL, status=1).stderr
    assert "column 5 'digit'" in refusal
    assert "--drop-columns 5" in refusal
    assert "--label-column 5" in fit(path, "--threshold", 0).stderr
    assert "column 5 'digit' (label)" in fit(path, "--label-column", "digit").stderr


def test_a_header_of_numbers_is_not_learned_in_silence():
    years = table(FRAME[["a", "b"]].set_axis([2019, 2020], axis=1))
    assert run_json("info", years, "--threshold", 0)["rows"] == len(FRAME)
    shuffled = table(FRAME.set_axis([3, 0, 7, 1], axis=1))
    assert "if it is a header" in fit(shuffled, "--threshold", 0).stderr


def test_guesses_can_be_switched_off():
    path = table(FRAME.assign(type=DIGITS % 2))
    assert run_json("info", path, "--drop-columns", "none")["columns"] == 5


def test_info_shows_what_was_understood():
    Path("a.csv").write_bytes(b",name,=a,caf\xe9,c\n0,ann,1,?,0\n1,bob,1,0,1\n")
    info = run_json("info", "a.csv", "--drop-columns", "c")
    assert (info["rows"], info["columns"], info["missing"]) == (2, 2, 1)
    assert info["density"] == pytest.approx(2 / 3)
    assert info["column_names"] == ["=a", "caf\\xe9"]
    assert info["left_out"] == [
        {"number": 1, "name": "", "reason": "index"},
        {"number": 2, "name": "name", "reason": "text"},
        {"number": 5, "name": "c", "reason": "dropped"},
    ]


@pytest.mark.parametrize("column", ["e", "0", "5", "2-9"])
def test_a_column_that_is_not_there_is_refused(column):
    done = run("info", table(FRAME), "--drop-columns", column, status=1)
    assert f"there is no column '{column}'" in done.stderr


def test_later_data_is_matched_by_name():
    fit(table(FRAME))
    assert json.loads(read_model()[1]["column_names"]) == list("abcd")
    expected = transform(ROWS)
    assert np.array_equal(features(table(FRAME[list("dacb")])), expected)
    assert np.array_equal(features(table(FRAME[list("cdab")].assign(e=DIGITS))), expected)
    assert np.array_equal(features(table(FRAME, header=False)), expected)
    path = table(FRAME.rename(columns={"b": "B"}))
    assert "is 'b'" in run("transform", MODEL, path, "-o", "x.npy", status=1).stderr


def test_a_model_remembers_which_columns_were_left_out():
    labelled = np.insert(ROWS, 1, DIGITS % 2, axis=1)
    fit(save(labelled), "--label-column", 2)
    assert np.array_equal(transform(labelled), transform(ROWS))
    assert np.array_equal(transform(np.asfortranarray(labelled)), transform(ROWS))
    assert np.array_equal(transform(labelled.astype("u1")), transform(ROWS))


def test_a_model_remembers_where_libsvm_indices_began():
    Path("from-0").write_text("1 0:1 3:1\n1 1:1\n")
    Path("unclear").write_text("1 1:1\n")
    fit("from-0")
    assert np.array_equal(features("unclear"), transform([[0, 1, 0, 0]]))
    Path("wide").write_text("1 4:1\n")
    refusal = run("transform", MODEL, "wide", "-o", "x.npy", status=1).stderr
    assert "5 columns, but the model has 4" in refusal
    fit("unclear")
    assert "index 0" in run("transform", MODEL, "from-0", "-o", "x.npy", status=1).stderr


@pytest.mark.parametrize("verb", [["sample", MODEL, "-n", 2], ["fill", MODEL, "data.csv"]])
def test_names_go_back_out_as_text(verb):
    names = ["=1+2", "+a", "-1", '@b,"c"\n']
    fit(table(FRAME.set_axis(names, axis=1)))
    run(*verb, "-o", "out.csv", *REFERENCE)
    with Path("out.csv").open(newline="") as file:
        assert next(csv.reader(file)) == ["'" + name for name in names]
    assert run_json("info", "out.csv")["column_names"] == names
    assert run_json("info", MODEL)["column_names"] == names
