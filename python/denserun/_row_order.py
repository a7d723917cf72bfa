"""Recurrent layers have the rows on a later axis, and the library has them first."""

from collections.abc import Sequence

import numpy as np

from ._arrays import Array
from ._model import TensorSpec


def put_rows_first(
    arrays: Sequence[Array], specs: Sequence[TensorSpec]
) -> tuple[tuple[Array, ...], bool]:
    """Also returns whether the caller goes by the source file's order, as is assumed in a doubt."""
    later = [(i, spec) for i, spec in enumerate(specs) if spec.source_row_axis]
    as_in_source = all(_fits(arrays[i], spec, spec.source_row_axis) for i, spec in later)
    moved = list(arrays)
    for i, spec in later:
        if _fits(moved[i], spec, spec.source_row_axis) and (
            as_in_source or not _fits(moved[i], spec, 0)
        ):
            moved[i] = np.ascontiguousarray(np.moveaxis(moved[i], spec.source_row_axis, 0))
    return tuple(moved), as_in_source


def _fits(array: Array, spec: TensorSpec, row_axis: int) -> bool:
    shape = array.shape
    return len(shape) > row_axis and shape[:row_axis] + shape[row_axis + 1 :] == spec.row_shape


def put_rows_back(arrays: Sequence[Array], specs: Sequence[TensorSpec]) -> tuple[Array, ...]:
    return tuple(
        np.moveaxis(array, 0, spec.source_row_axis)
        if spec.source_row_axis and array.ndim == len(spec.row_shape) + 1
        else array
        for array, spec in zip(arrays, specs, strict=True)
    )
