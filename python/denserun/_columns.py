"""Finds a model's columns by name in a DataFrame, a dict or another table."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, as_input, in_model_order, side_by_side
from ._errors import InvalidArgumentError
from ._model import TensorSpec


def find_columns(names: Sequence[str], keys: Sequence[Any]) -> list[Any] | None:
    """The key for each of `names`, or None if there is none for any. Only some is an error."""
    found, positions, problem = _core.match_columns(names, [str(key) for key in keys])
    if found == 0:
        return None
    if problem:
        raise InvalidArgumentError(f"{problem}; the table has {list(keys)}")
    return [keys[position] for position in positions]


class Arranger:
    """Makes one array for each of a model's inputs from the arguments of a call."""

    def __init__(self, specs: Sequence[TensorSpec]) -> None:
        self._specs = specs
        self._names = [spec.name for spec in specs]
        self._has_warned = False

    def __call__(self, given: Sequence[Any]) -> tuple[Array, ...]:
        is_one_table = len(given) == 1 and not self._is_keyed_by_input(given[0])
        if is_one_table and (arrays := _pick(given[0], self._specs)):
            return arrays
        return tuple(map(self._array_for, self._specs, in_model_order(given, self._names)))

    def _is_keyed_by_input(self, table: Any) -> bool:
        may_be = isinstance(table, Mapping) or len(self._names) > 1
        return may_be and set(self._names) <= set(_keys(table) or ())

    def _array_for(self, spec: TensorSpec, values: Any) -> Array:
        if arrays := _pick(values, [spec]):
            return arrays[0]
        if spec.columns and hasattr(values, "columns") and not self._has_warned:
            self._has_warned = True
            logging.getLogger("denserun").warning(
                "the table names none of the model's columns, so it is read in order as %s",
                list(spec.columns),
            )
        return as_input(values, spec.exact_dtype, f'input "{spec.name}"')


def _keys(table: Any) -> list[Any] | None:
    """The headings of a dict, an Arrow table, a DataFrame, or one of its rows as a Series."""
    if isinstance(table, Mapping):
        return list(table)
    for attribute in ("column_names", "columns"):
        if hasattr(table, attribute):
            return list(getattr(table, attribute))
    index = getattr(table, "index", None)
    return list(table.index) if getattr(index, "inferred_type", "") == "string" else None


def _pick(table: Any, specs: Sequence[TensorSpec]) -> tuple[Array, ...]:
    """An array for each of `specs`, or none if the table has none of their columns."""
    names = [name for spec in specs for name in spec.columns]
    keys = find_columns(names, _keys(table) or ()) if names else None
    if keys is None:
        return ()
    dtypes = [spec.exact_dtype for spec in specs for _ in spec.columns]
    columns = [
        as_input(table[key], dtype, f'column "{key}"')
        for key, dtype in zip(keys, dtypes, strict=True)
    ]
    if len(shapes := {column.shape for column in columns}) > 1:
        raise InvalidArgumentError(f"the columns must have one shape, but have {sorted(shapes)}")
    arrays = []
    for spec in specs:
        own, columns = columns[: len(spec.columns)], columns[len(spec.columns) :]
        joined = side_by_side([column[..., np.newaxis] for column in own], f'input "{spec.name}"')
        arrays.append(joined.reshape(own[0].shape + spec.row_shape))
    return tuple(arrays)
