"""From what callers have to the arrays that the library reads."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidArgumentError

Array = NDArray[Any]


def as_float32(values: object, subject: str) -> NDArray[np.float32]:
    """A contiguous array of `values`, copied only if it must be. `subject` begins an error."""
    is_plain = type(values) is np.ndarray and values.dtype.kind in "fiub"
    array = cast(Array, values) if is_plain else _real_array(values, subject)
    return array.astype(np.float32, order="C", copy=not array.flags.aligned)


def as_input(values: object, exact_dtype: "np.dtype[Any]", subject: str) -> Array:
    """The same, in int64 or float64 if the input would use their digits."""
    if exact_dtype == np.float32:
        return as_float32(values, subject)
    array = _real_array(values, subject)
    if exact_dtype == np.int64 and (array.dtype == object or isinstance(values, list | tuple)):
        array = _with_whole_ids(np.asarray(values, object), array, subject)
    is_whole = array.dtype.kind in "iub"
    fits_int64 = is_whole and int(array.max(initial=0)) < 2**63
    if is_whole and not fits_int64 and exact_dtype == np.int64:
        raise InvalidArgumentError(f"{subject} has a value beyond int64; give ids.view('int64')")
    dtype = np.int64 if fits_int64 else np.float32 if array.dtype == np.float32 else np.float64
    return array.astype(dtype, order="C", copy=not array.flags.aligned)


def _with_whole_ids(objects: Array, array: Array, subject: str) -> Array:
    """`array`, unless making it of Python's numbers has cost an integer its digits."""
    if not any(isinstance(each, Integral) and abs(int(each)) > 2**53 for each in objects.flat):
        return array
    if not all(-(2**63) <= each < 2**63 and each == int(each) for each in objects.flat):
        raise InvalidArgumentError(
            f"{subject} has integers beyond 2**53, and a value that int64 cannot hold"
        )
    return objects.astype(np.int64)


def side_by_side(columns: Sequence[Array], subject: str) -> Array:
    """Joins arrays along their last axis. NumPy would round large integers beside floats."""
    joined = np.concatenate(columns, axis=-1)
    if joined.dtype.kind == "f" and any(
        column.dtype.kind == "i" and np.abs(column.astype(np.float64)).max(initial=0) > 2**53
        for column in columns
    ):
        raise InvalidArgumentError(
            f"{subject} has integers beyond 2**53 beside a column of floats, "
            "where they would lose digits; make all its columns int64"
        )
    return joined


def _real_array(values: object, subject: str) -> Array:
    if np.ma.is_masked(values):
        raise InvalidArgumentError(f"{subject} has masked values; fill them first")
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InvalidArgumentError(f"{subject} is not an array of numbers: {error}") from error
    # A plain cast would parse texts, count dates and drop imaginary parts.
    if others := _other_types(array):
        raise InvalidArgumentError(f"{subject} must hold real numbers, not {', '.join(others)}")
    return array


def _other_types(array: Array) -> list[str]:
    if array.dtype != object:
        return [] if np.can_cast(array.dtype, np.float32, "same_kind") else [str(array.dtype)]
    # As from a DataFrame whose columns differ in type.
    kinds = set(map(type, array.flat))
    return sorted(
        kind.__name__ for kind in kinds if not issubclass(kind, Real | np.bool_ | Decimal)
    )


def in_model_order(given: Sequence[Any], names: Sequence[str]) -> Sequence[Any]:
    """One item for each input, from a call's arguments or from its one dict or DataFrame."""
    if len(given) == 1 and (
        isinstance(given[0], Mapping) or (len(names) > 1 and hasattr(given[0], "columns"))
    ):
        keys = list(getattr(given[0], "columns", given[0]))
        if not set(names) <= set(keys):
            raise InvalidArgumentError(
                f"the model's inputs are {list(names)}, but the call has {keys}"
            )
        return [given[0][name] for name in names]
    if len(given) != len(names):
        raise InvalidArgumentError(
            f"the model takes one argument for each of {list(names)}, or one dict, "
            f"but the call has {len(given)}"
        )
    return given
