"""PyTorch, through torch.onnx.export."""

import contextlib
import io
from collections.abc import Iterator, Mapping
from typing import Any

from .._arrays import Array
from .._errors import InvalidArgumentError
from . import Export, require_modules, require_rows

NAME = "PyTorch"


def export(source: Any, sample: Any) -> Export:
    require_modules("torch", "torch", "onnxscript")
    import torch

    if not isinstance(source, torch.nn.Module):
        raise InvalidArgumentError(f"expected a torch.nn.Module, but got {type(source).__name__}")
    batches = [_as_tensor(source, each) for each in (sample if type(sample) is tuple else [sample])]
    require_rows(len(batches[0]))
    with _in_eval_mode(source), torch.no_grad():
        # A module may change its arguments in place.
        answers = dict(_named(source(*(batch.clone() for batch in batches)), "output"))
        onnx = _to_onnx(source, batches, list(answers))
    return Export(onnx, list(map(_as_array, batches)), list(map(_as_array, answers.values())))


def _to_onnx(source: Any, batches: list[Any], output_names: list[str]) -> bytes:
    import torch

    # The exporter takes an axis of one to be fixed.
    pairs = tuple(batch[[0, -1]] for batch in batches)
    # Only the older exporter takes TorchScript, in the versions of PyTorch that have it.
    if isinstance(source, getattr(torch.jit, "ScriptModule", ())):
        file = io.BytesIO()
        torch.onnx.export(source, pairs, file, dynamo=False, output_names=output_names)
        return file.getvalue()
    shapes = torch.export.ShapesCollection()
    for pair in pairs:
        shapes[pair] = {0: torch.export.Dim.AUTO}
    program = torch.onnx.export(
        source,
        pairs,
        dynamo=True,
        verbose=False,
        output_names=output_names,
        dynamic_shapes=shapes.dynamic_shapes(source, pairs),
    )
    return bytes(program.model_proto.SerializeToString())


@contextlib.contextmanager
def _in_eval_mode(source: Any) -> Iterator[None]:
    """Puts each layer back as it was, since some may have been frozen in the midst of training."""
    modes = [(layer, getattr(layer, "training", False)) for layer in source.modules()]
    source.eval()
    try:
        yield
    finally:
        for layer, was_training in modes:
            layer.training = was_training


def _as_tensor(source: Any, values: Any) -> Any:
    """On the module's device and, unless they are integers, in its precision."""
    import torch

    tensor = values.detach() if torch.is_tensor(values) else torch.tensor(values)
    stored = [*source.parameters(), *source.buffers()]
    like = next((each for each in stored if each.is_floating_point()), torch.empty(0))
    return tensor.to(like.device, like.dtype if tensor.is_floating_point() else None)


def _as_array(tensor: Any) -> Array:
    array: Array = (tensor.double() if tensor.is_floating_point() else tensor).cpu().numpy()
    return array


def _named(answer: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The tensors within `answer`, in the exporter's order."""
    if isinstance(answer, Mapping):
        for key, each in answer.items():
            yield from _named(each, str(key) if name == "output" else f"{name}_{key}")
    elif isinstance(answer, list | tuple):
        for index, each in enumerate(answer):
            yield from _named(each, f"{name}_{index}")
    elif answer is not None:
        yield name, answer
