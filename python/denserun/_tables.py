"""The two kinds of batch that a Predictor takes, behind one interface."""

import math
import sys
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from ._arrays import Array


class Table(Protocol):
    names: list[str]

    def column(self, name: str) -> Array: ...

    def with_columns(self, columns: Mapping[str, Array]) -> Any:
        """A new batch of the same kind, whose own columns are untouched."""


class NumpyTable:
    def __init__(self, batch: Mapping[str, Any]) -> None:
        self._batch = batch
        self.names = list(batch)

    def column(self, name: str) -> Array:
        return np.asanyarray(self._batch[name])

    def with_columns(self, columns: Mapping[str, Array]) -> dict[str, Any]:
        return {**self._batch, **columns}


class ArrowTable:
    def __init__(self, batch: Any) -> None:
        self._batch = batch
        self.names: list[str] = batch.column_names

    def column(self, name: str) -> Array:
        import pyarrow

        values = self._batch[name].combine_chunks()
        if isinstance(values, pyarrow.FixedShapeTensorArray):
            # Its axes may be stored in another order. It cannot convert what is empty or missing.
            if len(values) > 0 and values.null_count == 0:
                return np.asarray(values.to_numpy_ndarray())
            values = values.storage
        # Converting lists one by one would take longer than scoring them.
        if pyarrow.types.is_fixed_size_list(values.type) and values.null_count == 0:
            return _to_numpy(values.flatten()).reshape(len(values), values.type.list_size)
        return _to_numpy(values)

    def with_columns(self, columns: Mapping[str, Array]) -> Any:
        import pyarrow

        table = self._batch
        for name, array in columns.items():
            values = pyarrow.array(array.reshape(-1))
            if array.ndim > 1:
                values = pyarrow.FixedSizeListArray.from_arrays(values, math.prod(array.shape[1:]))
            table = table.append_column(name, values)
        return table


def _to_numpy(values: Any) -> Array:
    """Arrow would make floats of all the integers in a column with a gap."""
    import pyarrow

    inner = values
    while hasattr(inner.type, "value_type") and hasattr(inner, "flatten"):
        inner = inner.flatten()
    if inner.null_count > 0 and pyarrow.types.is_integer(inner.type):
        return np.fromiter(values.to_pylist(), object)
    return np.asarray(values.to_numpy(zero_copy_only=False))


def as_table(batch: Any) -> Table:
    if isinstance(batch, Mapping):
        return NumpyTable(batch)
    if "pyarrow" in sys.modules and isinstance(batch, sys.modules["pyarrow"].Table):
        return ArrowTable(batch)
    raise TypeError(
        f"a batch must be a dict of arrays or a pyarrow.Table, not {type(batch).__name__}; "
        'use batch_format="pyarrow" or "numpy"'
    )
