"""PyTorch, through torch.onnx.export."""

import contextlib
import functools
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InvalidArgumentError
from . import Export, require_modules, require_rows

NAME = "PyTorch"

# A size that a row's own axes are unlikely to share. The check uses more, to show that it is free.
_EXPORTED_ROWS = 7


def export(source: Any, sample: Any) -> Export:
    require_modules("torch", "torch", "onnxscript")
    import torch

    if not isinstance(source, torch.nn.Module):
        raise InvalidArgumentError(f"expected a torch.nn.Module, but got {type(source).__name__}")
    is_several = isinstance(sample, list | tuple) and all(hasattr(each, "shape") for each in sample)
    batches = tuple(_as_tensor(source, each) for each in (sample if is_several else [sample]))
    require_rows(len(batches[0]) if batches else 0)
    if len(batches[0]) <= _EXPORTED_ROWS:
        batches = _with_rows(batches, _EXPORTED_ROWS + 1)
    with _in_eval_mode(source), torch.no_grad():
        # A module may change its arguments in place.
        answers = dict(_named(source(*(batch.clone() for batch in batches)), "output"))
        with _bags_spelled_out(source):
            onnx = _to_onnx(source, _with_rows(batches, _EXPORTED_ROWS), list(answers))
    return Export(onnx, list(map(_as_array, batches)), list(map(_as_array, answers.values())))


def _with_rows(batches: Sequence[Any], rows: int) -> tuple[Any, ...]:
    return tuple(batch[[row % len(batch) for row in range(rows)]] for batch in batches)


def _to_onnx(source: Any, batches: tuple[Any, ...], output_names: list[str]) -> bytes:
    """For a fixed number of rows, which the importer frees.

    The exporter's own free axis gives a broken graph for a module that calls len(x).
    """
    import torch

    # Only the older exporter takes TorchScript, in the versions of PyTorch that have it.
    if isinstance(source, getattr(torch.jit, "ScriptModule", ())):
        file = io.BytesIO()
        torch.onnx.export(source, batches, file, dynamo=False, output_names=output_names)
        return file.getvalue()
    program = torch.onnx.export(
        source, batches, dynamo=True, verbose=False, output_names=output_names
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


@contextlib.contextmanager
def _bags_spelled_out(source: Any) -> Iterator[None]:
    """The exporters write an EmbeddingBag as a Loop, so each is a look-up and a sum meanwhile."""
    import torch

    bags = [each for each in source.modules() if isinstance(each, torch.nn.EmbeddingBag)]
    for bag in bags:
        bag.forward = functools.partial(_pool_bags, bag)
    try:
        yield
    finally:
        for bag in bags:
            del bag.forward


def _pool_bags(bag: Any, input: Any, offsets: Any = None, per_sample_weights: Any = None) -> Any:
    import torch

    if offsets is not None:
        raise InvalidArgumentError(
            "an EmbeddingBag must be given bags of one length, as (rows, length), and no offsets; "
            "fill short bags with its padding_idx"
        )
    entries = torch.nn.functional.embedding(input, bag.weight)
    if per_sample_weights is not None:
        entries = entries * per_sample_weights.unsqueeze(-1)
    if bag.padding_idx is None:
        return {"sum": torch.sum, "mean": torch.mean, "max": torch.amax}[bag.mode](entries, 1)
    counts = (input != bag.padding_idx).unsqueeze(-1)
    sizes = counts.to(entries.dtype).sum(1)
    if bag.mode == "max":
        return torch.where(sizes > 0, torch.where(counts, entries, -torch.inf).amax(1), 0)
    total = torch.where(counts, entries, 0).sum(1)
    return total / sizes.clamp(min=1) if bag.mode == "mean" else total


def _as_tensor(source: Any, values: Any) -> Any:
    """On the module's device and, unless they are integers, in its precision."""
    import torch

    tensor = values.detach() if torch.is_tensor(values) else torch.from_numpy(np.array(values))
    stored = [*source.parameters(), *source.buffers()]
    like = next((each for each in stored if each.is_floating_point()), torch.empty(0))
    return tensor.to(like.device, like.dtype if tensor.is_floating_point() else None)


def _as_array(tensor: Any) -> Array:
    array: Array = (
        (tensor.double() if tensor.is_floating_point() else tensor).detach().cpu().numpy()
    )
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
