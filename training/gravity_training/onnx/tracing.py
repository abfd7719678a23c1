"""Running torch's exporter, quietly, and with the size of the batch left open."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from gravity_env import InputError
from gravity_env.engine.interface import Array
from gravity_training.onnx.graph import INPUTS, OUTPUTS, Graph

OPSET = 18


def to_onnx(graph: Graph, examples: Sequence[Array], name: str) -> Any:
    """The ONNX model of `graph`, as a protocol buffer."""
    inputs = tuple(torch.tensor(array) for array in examples)
    try:
        with _quietly(), torch.no_grad(), torch.random.fork_rng(devices=[]):
            exported = torch.onnx.export(
                _traced(graph, inputs),
                input_names=INPUTS,
                output_names=OUTPUTS if graph.has_value else OUTPUTS[:1],
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"torch cannot export the network of {name}. Its forward must use only torch's "
            "operations, and branch on neither a tensor's values nor the size of the batch. "
            f"torch says: {_cause(error)}"
        ) from error

    assert exported is not None
    model = exported.model_proto
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    parts: list[Any] = [model.graph, *model.graph.node, *model.graph.value_info]
    for part in parts:
        del part.metadata_props[:]  # tracebacks, with the paths of this machine
    return model


def _traced(graph: nn.Module, inputs: tuple[Tensor, ...]) -> Any:
    """Trace the graph, with the size of the batch left open.

    The strict tracer is the second choice, since it is slower and takes less of Python. But only it
    leaves `len(x)` open.
    """
    batch = torch.export.Dim("batch")
    shapes = [{0: batch} for _ in inputs]
    try:
        return torch.export.export(graph, inputs, dynamic_shapes=shapes, strict=False)
    except InputError:
        raise
    except Exception:
        return torch.export.export(graph, inputs, dynamic_shapes=shapes, strict=True)


def _cause(error: BaseException) -> str:
    """The first line of the error at the root of a chain of causes."""
    while error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or repr(error)


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence the exporter's logs and warnings.

    This also stops distributions from checking their arguments, which is a branch on their values.
    """
    validates = Distribution._validate_args
    level = logging.root.manager.disable
    Distribution.set_default_validate_args(False)
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
        Distribution.set_default_validate_args(validates)
