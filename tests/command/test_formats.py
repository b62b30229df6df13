"""Files as NumPy, SciPy and pandas write them, and as each format's definition allows."""

import gzip
import os
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from support import MODEL, REFERENCE, binary_rows, read_model, run, run_json, save, train

ROWS = binary_rows(70, 66).astype(int)
ROWS[5] = 0
FRAME = pd.DataFrame(ROWS).add_prefix("c")
ATTRIBUTES = "@relation r\n" + "".join(f"@attribute c{i} {{0,1}}\n" for i in range(66)) + "@data\n"


def lines(pattern, first=0, separator=" ", around="{}"):
    """One line for each row, which lists its ones by `pattern`."""
    cells = (separator.join(pattern.format(i + first) for i in np.flatnonzero(r)) for r in ROWS)
    return "".join(around.format(row) + "\n" for row in cells)


def sparse(layout):
    return scipy.sparse.coo_matrix(ROWS).asformat(layout)


WRITERS = {
    "plain.txt": lambda p: np.savetxt(p, ROWS, header="a comment"),
    "bare.txt": lambda p: np.savetxt(p, ROWS, "%d", ""),
    "index.csv": FRAME.to_csv,
    "numbered.csv": pd.DataFrame(ROWS).to_csv,
    "numbered-only.csv": lambda p: pd.DataFrame(ROWS).to_csv(p, index=False),
    "index-only.csv": lambda p: FRAME.to_csv(p, header=False),
    "german.csv": lambda p: FRAME.astype(float).to_csv(p, sep=";", decimal=","),
    "quoted.csv": lambda p: FRAME.to_csv(p, quoting=1, encoding="utf-8-sig"),
    "truth.tsv": lambda p: FRAME.astype(bool).to_csv(p, sep="\t", index_label=False),
    "aligned.txt": FRAME.to_string,
    "fortran.npy": lambda p: np.save(p, np.asfortranarray(ROWS.astype(">f4"))),
    "fortran-3d.npy": lambda p: np.save(p, np.asfortranarray(ROWS.reshape(70, 6, 11))),
    "labelled.npz": lambda p: np.savez_compressed(p, y=ROWS[:, 0], X=ROWS),
    "csr.npz": lambda p: scipy.sparse.save_npz(p, sparse("csr")),
    "csc.npz": lambda p: scipy.sparse.save_npz(p, sparse("csc")),
    "coo.npz": lambda p: scipy.sparse.save_npz(p, sparse("coo")),
    "dia.npz": lambda p: scipy.sparse.save_npz(p, sparse("dia")),
    "bsr.npz": lambda p: scipy.sparse.save_npz(p, sparse("coo").tobsr((2, 3))),
    "coordinate.mtx": lambda p: scipy.io.mmwrite(p, sparse("csc")),
    "pattern.mtx": lambda p: scipy.io.mmwrite(p, sparse("coo"), field="pattern"),
    "array.mtx": lambda p: scipy.io.mmwrite(p, ROWS),
    "bytes.idx": lambda p: p.write_bytes(
        struct.pack(">III", 0x802, *ROWS.shape) + ROWS.astype("u1").tobytes()
    ),
    "from-1.svm": lambda p: p.write_text(lines("{}:1", 1, around="-1 {}")),
    "from-0.svm": lambda p: p.write_text(lines("{}:1.0", around="2,3 qid:7 {} # 99:1")),
    "baskets.dat": lambda p: p.write_text(lines("{}")),
    "dense.arff": lambda p: p.write_text(ATTRIBUTES + FRAME.to_csv(header=False, index=False)),
    "sparse.arff": lambda p: p.write_text(ATTRIBUTES + lines("{} 1", 0, ", ", "{{{}}}")),
}


def weights(path, *options):
    run("train", path, "-o", MODEL, "--hidden", 3, "--epochs", 2, *REFERENCE, *options)
    return read_model()[0]["weight"]


@pytest.mark.filterwarnings("ignore:Constructing a DIA matrix")
@pytest.mark.parametrize("name", WRITERS)
def test_every_format_yields_the_same_weights(name):
    WRITERS[name](Path(name))
    Path(name + ".gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    expected = weights(save(ROWS))
    assert np.array_equal(weights(name), expected)
    assert np.array_equal(weights(name + ".gz"), expected)


def cells(path, width, *options):
    """What a model of this width is given: fill repeats the cells that are not missing."""
    train(binary_rows(columns=width), "--epochs", 1)
    run("fill", MODEL, path, "-o", "out.npy", *REFERENCE, *options)
    return np.load("out.npy").tolist()


def write(text, name="data"):
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize("form", [np.array, scipy.sparse.coo_matrix])
@pytest.mark.parametrize(("symmetry", "sign"), [("symmetric", 1), ("skew-symmetric", -1)])
def test_a_triangle_is_mirrored(form, symmetry, sign):
    lower = np.tril(np.random.default_rng(1).integers(-1, 2, (6, 6)), -1)
    matrix = lower + sign * lower.T + (sign > 0) * np.diag([1, 0, 1, 1, 0, 0])
    scipy.io.mmwrite("m.mtx", form(matrix), symmetry=symmetry)
    assert cells("m.mtx", 6, "--threshold", 0) == (matrix > 0).tolist()


MTX = "%%MatrixMarket matrix coordinate real general\n"
ARFF = "@RELATION r\n@ATTRIBUTE a NUMERIC\n@attribute 'b c' {yes,no} % why\n@attribute s string\n"


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (MTX + "1 2 2\n1 2 .5\n1 2 .5\n", [], [[0, 1]]),
        ("0 1:-2\n0\n", ["--threshold", -1], [[0, 1], [1, 1]]),
        ("0 1:1\n", [], [[1, 0]]),
        ("\n1 1 0\n\n", ["--format", "fimi"], [[0, 0], [1, 1]]),
        (ARFF + "@DATA\n{0 1}\n{1 no,2 'x\\', %'},{1}\n0 no x\n", [], [[1, 1], [0, 0], [0, 0]]),
    ],
)
def test_what_a_sparse_file_leaves_unwritten(text, options, expected):
    assert cells(write(text), 2, *options) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MTX + "2 2 2\n1 1 1\n", "truncated after 1 of the 2 entries"),
        (MTX + "2 2 1\n1 1 1\n2 2 1\n", "line 4: more follows"),
        (MTX + "2 2 1\n0 1 1\n", "line 3: '0 1 1' lies outside"),
        (MTX + "2 2 1\n1 1 1 0\n", "line 3: '1 1 1 0' is not a row and a column with a number"),
        (MTX.replace("real", "complex"), "is not a real, integer or pattern matrix"),
        ("% first\n" + MTX + "1 1 1\n1 1 1\n", "does not begin with %%MatrixMarket"),
        ("0 1:1\n0 2:1 2:0\n", "line 2: index 2 comes twice"),
        ("0 1:1\n0 2:\n", "line 2: '2:' is not LIBSVM's index:value"),
        ("0 1:1 2:-1\n0 1:1\n", "a mix of -1/+1 and of 0 to 1"),
        (ARFF, "ends before @data"),
        (ARFF + "@data\n1,yes\n", "line 6: the line ends where ARFF has a value"),
        (ARFF + "@data\n1,yes,x,0\n", "line 6: '0' stands where ARFF has the end of the row"),
        (ARFF + "@data\n1,?,x\n", "row 1, column 2 'b c' (line 6): the cell is missing"),
        (ARFF + "@data\n{3 1}\n", "the number of an attribute"),
        (ARFF + "@data\n1,no,x,{5}\n", "the row has a weight"),
        ("0 1 2\n1 5 7\n", "pass --format fimi if they do, or --format text"),
    ],
)
def test_faults_are_refused_with_their_place(text, message):
    assert message in run("train", write(text), "-o", MODEL, status=1).stderr


def test_the_format_can_be_named():
    path = write("0 1 2\n1 5 7\n")
    assert run_json("info", path, "--format", "fimi")["columns"] == 8
    assert run_json("info", path, "--format", "text", "--scale", 7)["columns"] == 3
    assert "does not begin as npy" in run("info", path, "--format", "npy", status=1).stderr


def test_one_of_several_arrays_is_named():
    np.savez("sets.npz", train=ROWS, test=ROWS[:9])
    assert "sets.npz:NAME; it holds train, test" in run("info", "sets.npz", status=1).stderr
    assert run_json("info", "sets.npz:test")["rows"] == 9


def test_bytes_after_a_gzip_stream_are_refused_unless_they_are_padding():
    Path("a.gz").write_bytes(gzip.compress(b"1,0\n") + bytes(500))
    assert run_json("info", "a.gz")["rows"] == 1
    Path("a.gz").write_bytes(gzip.compress(b"1,0\n") + b"0,1\n")
    assert "followed by other bytes" in run("info", "a.gz", status=1).stderr


@pytest.mark.skipif("HARMONIUM_DATA" not in os.environ, reason="HARMONIUM_DATA is not set")
@pytest.mark.parametrize(
    ("name", "options", "form", "rows", "columns", "left_out"),
    [
        ("formats/a9a.gz", [], "libsvm", 32561, 123, 0),
        ("formats/agaricus.txt.test", [], "libsvm", 1611, 126, 0),
        ("formats/heart_scale", ["--threshold", 0], "libsvm", 270, 13, 0),
        ("formats/retail.dat.gz", [], "fimi", 88162, 16470, 0),
        ("formats/vote.arff", [], "arff", 435, 16, 1),
        ("formats/supermarket.arff.gz", [], "arff", 4627, 216, 1),
        ("formats/pbmc_matrix.mtx", ["--threshold", 0], "mtx", 240, 80, 0),
        ("formats/zoo.csv", ["--drop-columns", "legs"], "text", 101, 15, 4),
        ("formats/semeion.data.gz", ["--drop-columns", "257-266"], "text", 1593, 256, 10),
        ("formats/digits.npy", ["--threshold", 8], "npy", 50, 64, 0),
        ("genomes805/805_SNP_1000G_real.hapt.gz", [], "text", 5008, 805, 2),
        ("optdigits/optdigits.tra", ["--scale", 16], "text", 3823, 64, 1),
        ("optdigits/optdigits.tes", ["--scale", 16], "text", 1797, 64, 1),
    ],
)
def test_real_files_have_their_published_shape(name, options, form, rows, columns, left_out):
    info = run_json("info", Path(os.environ["HARMONIUM_DATA"]) / name, *options)
    found = (info["format"], info["rows"], info["columns"], len(info["left_out"]))
    assert found == (form, rows, columns, left_out)
