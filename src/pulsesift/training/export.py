"""Write a trained network as ONNX."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

_FEWEST_HALVED = 1024


def export(
    model: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    path: Path,
    free_axes: Mapping[str, Mapping[int, str]] | None = None,
    keeps_names: bool = False,
) -> None:
    """`inputs` are examples in the order of the model's arguments.

    `free_axes` names the axes that may have any length; by default every first one. With `keeps_names`,
    weights are stored as the model holds them.
    """
    # The tracing exporter is deprecated, but the newer one writes source paths into the model.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=free_axes or {name: {0: "batch"} for name in (*inputs, *outputs)},
            do_constant_folding=not keeps_names,
            opset_version=17,
            dynamo=False,
        )


def halve_weights(path: Path) -> None:
    """Store a model's large weights in 16 bits. They are widened when it is opened, so it runs as before."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        values, name = onnx.numpy_helper.to_array(tensor), tensor.name
        if values.dtype == np.float32 and values.size >= _FEWEST_HALVED:
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            widen = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    onnx.save(model, path)
