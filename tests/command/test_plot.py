from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import MODEL, run, run_json


def make_model(weights):
    hidden, visible = weights.shape
    np.savez("rbm.npz", components_=weights, a=np.zeros(visible), b=np.zeros(hidden))
    run("import", "rbm.npz", "-o", MODEL)


def cells(across, down):
    """Cuts the picture along its lines, which are one pixel wide."""
    pixels = np.asarray(Image.open("out.png"))[1:, 1:]
    return [cell[:-1, :-1] for row in np.vsplit(pixels, down) for cell in np.hsplit(row, across)]


@pytest.mark.parametrize(
    ("shape", "options", "across", "down"),
    [((4, 4), (), 3, 2), ((2, 6), ("--shape", "2x6"), 2, 3), ((1, 12), (), 1, 5)],
)
def test_each_filter_is_an_image_on_one_scale(shape, options, across, down):
    weights = np.random.default_rng(0).integers(-8, 9, (5, *shape)) / 4
    weights[0, 0, 0], weights[3] = 2, 0
    make_model(weights.reshape(5, -1))
    result = run_json("plot", MODEL, "-o", "out.png", *options)
    assert result == {"filters": 5, "layer": 1, "white": 2}
    for image, cell in zip(weights, cells(across, down), strict=False):
        zoom = cell.shape[0] // shape[0]
        assert zoom > 10
        expected = np.kron(255 * (image + 2) / 4, np.ones((zoom, zoom)))
        np.testing.assert_allclose(cell, expected, atol=0.5)


def test_one_huge_weight_does_not_grey_out_the_rest():
    weights = np.ones((100, 100))
    weights[0, 0] = 100
    make_model(weights)
    white = run_json("plot", MODEL, "-o", "out.png")["white"]
    assert white == pytest.approx(5 * np.sqrt(np.mean(weights**2)))
    assert cells(10, 10)[0][0, 0] == 255


def test_weights_of_zero_are_grey():
    make_model(np.zeros((1, 4)))
    run("plot", MODEL, "-o", "out.png")
    assert (cells(1, 1)[0] == 128).all()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-o out.jpg", "end out.jpg in .png"),
        ("-o out.png --shape 5x2", "12 visible units"),
        ("-o out.png --shape 12", "as in 28x20"),
        ("-o out.png --shape 0x4", "as in 28x20"),
    ],
)
def test_wrong_usage(options, expected):
    make_model(np.zeros((2, 12)))
    assert expected in run("plot", MODEL, *options.split(), status=2).stderr
    assert not Path("out.png").exists()
