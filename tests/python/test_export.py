"""Networks for ONNX Runtime and PyTorch give the estimators' own outputs."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from sklearn.base import clone, is_classifier

from harmonium import RBM, BernoulliRBM, RBMClassifier

# An estimator, the factor and the offset of its data, and the tolerance.
CASES = {
    "one layer": (RBM(30), 1, 0, 1e-5),
    "drop-in": (BernoulliRBM(30, random_state=0), 1, 0, 1e-5),
    "stack": (RBM((30, 7), scale=16), 16, 0, 1e-4),
    "gaussian": (RBM(30, visible="gaussian"), 3, 10, 1e-3),
    "classifier": (RBMClassifier(RBM((30, 7)), rate=0.05), 1, 0, 1e-3),
    "threshold": (RBM(30, scale=10, threshold=0.5), 2, 4, 1e-5),
}


def fitted(case, bits):
    estimator, factor, offset, tolerance = CASES[case]
    X = (factor * np.hstack([bits, bits]) + offset).astype(np.float32)
    estimator = clone(estimator).fit(X, bits[:, 0] + bits[:, 1])
    outputs = estimator.predict_proba(X) if is_classifier(estimator) else estimator.transform(X)
    assert outputs.std(axis=0).max() > 20 * tolerance
    return estimator, X, outputs, tolerance


@pytest.mark.parametrize("case", CASES)
def test_onnx(case, bits):
    estimator, X, expected, tolerance = fitted(case, bits)
    network = estimator.to_onnx()
    onnx.checker.check_model(network, full_check=True)
    session = onnxruntime.InferenceSession(network.SerializeToString())
    (outputs,) = session.run(["output"], {"input": X})
    np.testing.assert_allclose(outputs, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("parameters", "later_scale"),
    [({}, None), ({}, 255), ({"threshold": 0.5}, None), ({"threshold": 127}, None)],
)
def test_a_network_trained_on_idx_bytes_takes_arrays_as_transform_does(parameters, later_scale):
    pixels = np.random.default_rng(0).integers(256, size=(20, 6), dtype=np.uint8)
    Path("X.idx").write_bytes(bytes([0, 0, 8, 2, 0, 0, 0, 20, 0, 0, 0, 6]) + pixels.tobytes())
    rbm = RBM(3, **parameters).fit("X.idx").set_params(scale=later_scale)
    as_bytes = later_scale or parameters.get("threshold", 0) > 1
    X = np.divide(pixels, 1 if as_bytes else 255, dtype=np.float32)
    session = onnxruntime.InferenceSession(rbm.to_onnx().SerializeToString())
    for outputs in rbm.transform(X), *session.run(["output"], {"input": X}):
        np.testing.assert_allclose(outputs, rbm.transform("X.idx"), rtol=0, atol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_torch(case, bits):
    torch = pytest.importorskip("torch")
    estimator, X, expected, tolerance = fitted(case, bits)
    outputs = estimator.to_torch()(torch.tensor(X > 5 if case == "threshold" else X).float())
    if case == "classifier":
        outputs = outputs.softmax(1)
    np.testing.assert_allclose(outputs.detach(), expected, rtol=0, atol=tolerance)
