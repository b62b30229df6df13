"""A model's layers as a network for PyTorch or ONNX."""

import importlib
from typing import Any, NamedTuple

import numpy as np

from ._model import Layer

ONNX_OPSET, ONNX_IR_VERSION = 13, 7  # old enough for any runtime


class Network(NamedTuple):
    """A sigmoid follows each layer, except a classifier's last."""

    layers: list[Layer]
    classifies: bool = False
    # Inputs become 1 above this value, and 0 otherwise.
    threshold: float | None = None


def optional(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"to_{name}() needs {name}: pip install 'harmonium[{name}]'") from error


def to_torch(network: Network) -> Any:
    torch = optional("torch")
    modules = []
    for layer in network.layers:
        # Initialising it would draw from the caller's random numbers.
        linear = torch.nn.utils.skip_init(torch.nn.Linear, *layer.weight.shape[::-1])
        linear.load_state_dict(
            {"weight": torch.tensor(layer.weight), "bias": torch.tensor(layer.hidden_bias)}
        )
        modules += [linear, torch.nn.Sigmoid()]
    if network.classifies:
        modules[-1] = torch.nn.Identity()
    return torch.nn.Sequential(*modules)


def to_onnx(network: Network) -> Any:
    onnx = optional("onnx")
    helper = onnx.helper
    nodes: list[Any] = []
    constants: list[Any] = []

    def append(operator: str, arrays: dict[str, Any], **attributes: Any) -> None:
        for name, array in arrays.items():
            constants.append(onnx.numpy_helper.from_array(np.asarray(array, np.float32), name))
        inputs = [nodes[-1].output[0] if nodes else "input", *arrays]
        nodes.append(helper.make_node(operator, inputs, [f"{operator}_{len(nodes)}"], **attributes))

    if network.threshold is not None:
        append("Greater", {"threshold": network.threshold})
        append("Cast", {}, to=onnx.TensorProto.FLOAT)
    for i, layer in enumerate(network.layers):
        append("Gemm", {f"{i}.weight": layer.weight, f"{i}.bias": layer.hidden_bias}, transB=1)
        append("Softmax" if network.classifies and layer is network.layers[-1] else "Sigmoid", {})
    nodes[-1].output[0] = "output"

    def rows_of(name: str, columns: int) -> list[Any]:
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", columns])]

    inputs = rows_of("input", network.layers[0].weight.shape[1])
    outputs = rows_of("output", network.layers[-1].weight.shape[0])
    return helper.make_model(
        helper.make_graph(nodes, "harmonium", inputs, outputs, constants),
        producer_name="harmonium",
        ir_version=ONNX_IR_VERSION,
        opset_imports=[helper.make_opsetid("", ONNX_OPSET)],
    )
