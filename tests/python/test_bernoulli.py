"""BernoulliRBM beside scikit-learn's own."""

import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from harmonium import RBM, BernoulliRBM, HarmoniumWarning

Theirs = neural_network.BernoulliRBM
ATTRIBUTES = ("components_", "intercept_visible_", "intercept_hidden_", "h_samples_")


def test_it_has_their_parameters_and_methods():
    def parameters(kind):
        return [(p.name, p.kind, p.default) for p in inspect.signature(kind).parameters.values()]

    assert parameters(BernoulliRBM) == parameters(Theirs)
    assert {name for name in dir(Theirs) if name[0] != "_"} <= set(dir(BernoulliRBM))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8, bool])
def test_it_starts_as_theirs_does_and_has_their_types(bits, dtype):
    X = bits.astype(dtype)
    ours, theirs = (kind(5, n_iter=0, random_state=3).fit(X) for kind in (BernoulliRBM, Theirs))
    for name in ATTRIBUTES:
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, strict=True)
    assert ours.transform(X).dtype == theirs.transform(X).dtype
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csr_array])
def test_assigned_attributes_give_their_results(bits, container):
    random = np.random.default_rng(1)
    values = [random.normal(size=shape) for shape in [(5, 12), 12, 5]]
    ours, theirs = BernoulliRBM(random_state=0), Theirs(random_state=0)
    for rbm in ours, theirs:
        rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_ = values
    X = container(bits)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), 1e-12)
    for rows in X, X, bits[0]:
        np.testing.assert_array_equal(ours.gibbs(rows), theirs.gibbs(rows), strict=True)


def test_a_score_is_that_of_one_cell_and_each_cell_has_its_turn(bits):
    random = np.random.default_rng(1)
    weights, visible, hidden = (random.normal(size=shape) for shape in [(5, 12), 12, 5])
    rbm = BernoulliRBM()
    rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_ = weights, visible, hidden

    def harmony(rows):
        return rows @ visible + np.logaddexp(0, rows @ weights.T + hidden).sum(-1)

    flipped = abs(bits[:, None] - np.eye(12))
    by_cell = 12 * np.log(expit(harmony(bits)[:, None] - harmony(flipped)))
    turns = np.zeros(bits.shape)
    for seed in range(240):
        scores = rbm.set_params(random_state=seed).score_samples(bits)
        turns += np.isclose(scores[:, None], by_cell, rtol=1e-9, atol=0)
    assert (turns.sum(1) == 240).all()
    assert 3 < turns.min() < turns.max() < 45  # 20, give or take 4.3
    for rows in sparse.csr_matrix(bits), sparse.csr_array(bits), bits > 0:
        np.testing.assert_allclose(rbm.score_samples(rows), scores, 1e-12)


@pytest.mark.parametrize("rate", [0.5, 1e-4])  # the second moves weights by less than their grid
def test_an_update_is_the_rate_times_the_mean_gradient(rate):
    """The chains' hidden units are on, which makes all their visible units [1, 0, 1]."""
    X = np.tile([[0.0, 1, 1], [1, 1, 0], [0, 0, 0], [0, 1, 0]], (250, 1))
    weights = np.array([[0.5, -0.25, 1], [-1, 0.75, 0.125]])
    visible, hidden, chain = np.array([30.0, -30, 30]), np.array([0.25, -0.5]), np.array([1, 0, 1])
    rbm = BernoulliRBM(2, learning_rate=rate, batch_size=1000, random_state=0)
    rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_ = weights, visible, hidden
    rbm.partial_fit(X)
    data, model = expit(X @ weights.T + hidden), expit(weights @ chain + hidden)
    gradient = data.T @ X / len(X) - np.outer(model, chain)
    np.testing.assert_allclose((rbm.components_ - weights) / rate, gradient, atol=2e-3)
    np.testing.assert_allclose(
        (rbm.intercept_hidden_ - hidden) / rate, data.mean(0) - model, atol=2e-3
    )
    np.testing.assert_allclose(rbm.intercept_visible_, visible + rate * (X.mean(0) - chain), 1e-7)
    np.testing.assert_allclose(rbm.h_samples_.mean(0), model, atol=0.05)


def test_partial_fit_goes_on_from_the_chains():
    """Each hidden unit and its visible one copy each other, so no chain can leave its state."""
    chains = (np.random.default_rng(0).random((11, 3)) < 0.5).astype(float)
    rbm = BernoulliRBM(3, learning_rate=1e-3, batch_size=11, random_state=0)
    rbm.components_, rbm.h_samples_ = 60 * np.eye(3), chains
    rbm.intercept_visible_ = rbm.intercept_hidden_ = np.full(3, -30.0)
    for _ in range(3):
        rbm.partial_fit(np.zeros((4, 3)))
    np.testing.assert_array_equal(rbm.h_samples_, chains)
    np.testing.assert_allclose(rbm.intercept_visible_, -30 - 3e-3 * chains.mean(0), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("components_", np.zeros((4, 11)), r"components_ has the shape \(4, 11\)"),
        ("components_", np.full((4, 12), np.nan), "of the weights is nan"),
        ("intercept_hidden_", np.zeros(3), r"must be \(4,\)"),
        ("intercept_visible_", 0.0, r"must be \(12,\)"),
        ("h_samples_", np.zeros(4), "h_samples_ has the shape"),
        ("h_samples_", np.full((10, 4), 0.5), "0 and 1"),
    ],
)
def test_attributes_that_do_not_fit_are_refused(bits, name, value, message):
    rbm = BernoulliRBM(4, n_iter=1).fit(bits)
    setattr(rbm, name, value)
    with pytest.raises(ValueError, match=message):
        rbm.partial_fit(bits)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_values_outside_the_range_are_clipped_with_a_warning(bits, container):
    X = container(5 * bits - 2)
    with pytest.warns(HarmoniumWarning, match="from -2 to 3") as caught:
        rbm = BernoulliRBM(4, random_state=0).fit(X)
    assert caught[0].filename == __file__
    assert X.max() == 3
    expected = BernoulliRBM(4, random_state=0).fit(bits)
    np.testing.assert_array_equal(rbm.components_, expected.components_)
    with pytest.warns(HarmoniumWarning):
        np.testing.assert_allclose(rbm.transform(X), expected.transform(bits))


def test_bytes_are_clipped_without_overflow(bits):
    with pytest.warns(HarmoniumWarning, match="from 3 to 203") as caught:
        BernoulliRBM(4, n_iter=1).fit((200 * bits + 3).astype(np.uint8))
    assert len(caught) == 1


def test_transposed_weights_are_not_saved(bits):
    rbm = BernoulliRBM(4, n_iter=1).fit(bits)
    rbm.components_ = rbm.components_.T
    with pytest.raises(ValueError, match=r"components_ has the shape \(12, 4\)"):
        rbm.save("model.safetensors")


def test_random_state_decides_the_result_and_verbose_does_not(bits, capsys):
    def weights(**parameters):
        return BernoulliRBM(4, n_iter=3, **parameters).fit(bits).components_.tobytes()

    assert weights(random_state=1) == weights(random_state=np.random.RandomState(1))
    assert len({weights(random_state=1), weights(random_state=2), weights(), weights()}) == 4
    assert capsys.readouterr().out == ""
    assert weights(random_state=1) == weights(random_state=1, verbose=1)
    assert capsys.readouterr().out.count("pseudo-likelihood = -") == 3


def test_no_column_is_left_out_for_its_name(bits):
    frame = pd.DataFrame(bits[:, :3], columns=["id", "x", "label"])
    rbm = BernoulliRBM(4).fit(frame)
    assert rbm.components_.shape == (4, 3)
    assert list(rbm.feature_names_in_) == ["id", "x", "label"]


def test_a_saved_one_loads_as_an_rbm(bits):
    rbm = BernoulliRBM(12).fit(bits)
    rbm.save("model.safetensors")
    loaded = RBM.load("model.safetensors")
    np.testing.assert_allclose(loaded.components_, rbm.components_, atol=2**-12)
    np.testing.assert_allclose(loaded.transform(bits), rbm.transform(bits), atol=1e-3)


def test_digits_are_classified_as_well_as_with_theirs():
    X, y = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X / 16, y, test_size=0.5, random_state=0)

    def accuracy(kind, seed):
        rbm = kind(100, learning_rate=0.06, random_state=seed)
        pipeline = make_pipeline(rbm, LogisticRegression(C=100, max_iter=2000))
        return pipeline.fit(X, y).score(X_test, y_test)

    ours, theirs = (
        np.mean([accuracy(k, seed) for seed in range(3)]) for k in (BernoulliRBM, Theirs)
    )
    assert ours >= theirs - 0.01
