"""Recurrent layers have the rows on a later axis, and the library has them first."""

from collections.abc import Sequence

import numpy as np

from ._arrays import Array
from ._model import TensorSpec


def put_rows_first(
    arrays: Sequence[Array], specs: Sequence[TensorSpec]
) -> tuple[tuple[Array, ...], bool]:
    """Also returns whether the caller goes by the source file's order, as is assumed in a doubt."""
    moved = list(arrays)
    as_in_source = []
    for i, spec in enumerate(specs):
        if axis := spec.source_row_axis:
            shape = moved[i].shape
            as_in_source.append(
                len(shape) > axis and shape[:axis] + shape[axis + 1 :] == spec.row_shape
            )
            if as_in_source[-1]:
                moved[i] = np.ascontiguousarray(np.moveaxis(moved[i], axis, 0))
    return tuple(moved), all(as_in_source)


def put_rows_back(arrays: Sequence[Array], specs: Sequence[TensorSpec]) -> tuple[Array, ...]:
    return tuple(
        np.moveaxis(array, 0, spec.source_row_axis)
        if spec.source_row_axis and array.ndim == len(spec.row_shape) + 1
        else array
        for array, spec in zip(arrays, specs, strict=True)
    )
