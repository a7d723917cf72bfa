"""Scores a Parquet or Arrow file, in memory that does not grow with it."""

import contextlib
import importlib.util
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._errors import Error, FileError, InvalidArgumentError
from ._files import require_other_file
from ._model import Model, as_names
from ._policy import Policy
from ._runtime import Runtime, Session, require_type
from ._specs import TensorSpec
from ._tables import ArrowTable, as_column, columns_for, gather

_VALUES_PER_BATCH = 2**21
ALL_CORES = 'cpu.threads = "auto"'


@dataclass
class ScoredFile:
    """Where a file's rows ran."""

    gpu_rows: int = 0
    cpu_rows: int = 0
    degraded: bool = False
    """Whether a GPU failure, or a workaround for one, shaped any batch."""


def score_file(
    model: Model,
    source: str | os.PathLike[str],
    target: str | os.PathLike[str],
    *,
    keep: Sequence[str] = (),
    labels: bool = False,
    runtime: Runtime | None = None,
    name: str = "model",
) -> ScoredFile:
    """Writes the `keep` columns of a Parquet or Arrow file to `target`, and one for each output.

    `target` ends in .parquet, .arrow, .csv or .tsv, and is replaced only if every row has an
    answer. With `labels`, a class is written as its text. `name` is the session's on `runtime`,
    which by default is a new one on every core. A terminal shows a progress bar.
    """
    require_type(model, Model)
    if not all(map(importlib.util.find_spec, ("pyarrow", "tqdm"))):
        raise ImportError("Parquet and Arrow files need pyarrow and tqdm; install denserun[arrow]")
    from ._table_files import TableReader, require_known_format, write_tables

    source, target = Path(source), Path(target)
    require_known_format(target)
    require_other_file(target, [source])
    with _naming(source), source.open("rb") as file:
        job = _Job(model, TableReader(file), as_names(keep))
        session = (runtime or Runtime(Policy().add_text(ALL_CORES))).open(
            model, name, rows_first=True, labels=labels
        )
        session.wait_ready()
        try:
            write_tables(job.scored_tables(session), target)
        finally:
            # Until the verdict on any doubtful answer, the runtime would call the GPU healthy.
            session.wait_ready()
    return job.result


@contextlib.contextmanager
def _naming(source: Path) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (InvalidArgumentError, pyarrow.ArrowException) as error:
        raise InvalidArgumentError(f"{source}: {error}") from error
    except Error:
        raise
    except OSError as error:
        raise FileError(f"while scoring {source}: {error}") from error


class _Job:
    def __init__(self, model: Model, reader: Any, keep: list[str]) -> None:
        self._inputs, self._outputs = model.inputs, model.outputs
        self._reader = reader
        self._keep = keep
        self._sources = [self._columns_for(spec) for spec in self._inputs]
        self._read = list(dict.fromkeys(sum(self._sources, keep)))
        names = reader.schema.names
        for name in self._read:
            if names.count(name) != 1:
                count = names.count(name) or "no"
                raise InvalidArgumentError(f"it has {count} columns named {name!r}, among {names}")
        written = keep + [spec.name for spec in self._outputs]
        if len(set(written)) < len(written):
            raise InvalidArgumentError(f"the columns to write must differ, but are {written}")
        self._rows_done = 0
        self.result = ScoredFile()

    def scored_tables(self, session: Session) -> Iterator[Any]:
        from tqdm import tqdm

        width = sum(math.prod(spec.row_shape) for spec in self._inputs + self._outputs)
        tables = self._reader.tables(self._read, max(_VALUES_PER_BATCH // width, 1))
        with tqdm(
            total=self._reader.rows, unit=" rows", unit_scale=True, disable=None, leave=False
        ) as bar:
            for table in tables:
                yield self._score(session, table)
                self._rows_done += len(table)
                bar.update(len(table))
        if self._rows_done == 0:
            raise InvalidArgumentError("there are no rows")

    def _columns_for(self, spec: TensorSpec) -> list[str]:
        """By name, or else all that are neither kept nor an index, in order."""
        names = self._reader.schema.names
        if spec.columns or spec.name in names or len(self._inputs) > 1:
            found = list(columns_for([spec.name], spec, names))
            return found if set(found) <= set(names) else list(spec.columns) or found
        others = [name for name in names if name not in self._keep + self._reader.index_columns()]
        has_id = any(name.lower() in ("id", "index") for name in others)
        if has_id or len(others) not in (1, math.prod(spec.row_shape)):
            raise InvalidArgumentError(
                f"the model takes {math.prod(spec.row_shape)} values a row and knows no names, but "
                f"the columns are {others}; keep those that are no input, "
                "or name the model's columns"
            )
        return others

    def _score(self, session: Session, table: Any) -> Any:
        pairs = list(zip(self._sources, self._inputs, strict=True))
        with self._counting_rows_from_start():
            for columns, spec in pairs:
                _require_rule_for_gaps(table, columns, spec)
            arrays = [gather(ArrowTable(table), columns, spec) for columns, spec in pairs]
            if any(
                array[0].size != math.prod(spec.row_shape)
                for array, spec in zip(arrays, self._inputs, strict=True)
            ):
                raise InvalidArgumentError("a row of the file holds several rows of the model")
            outcome = session.run(*arrays)
        self.result.gpu_rows += outcome.gpu_rows
        self.result.cpu_rows += outcome.cpu_rows
        self.result.degraded |= outcome.degraded
        answers = {
            spec.name: as_column(output)
            for spec, output in zip(self._outputs, outcome.outputs, strict=True)
        }
        return ArrowTable(table.select(self._keep)).with_columns(answers)

    @contextlib.contextmanager
    def _counting_rows_from_start(self) -> Iterator[None]:
        try:
            yield
        except InvalidArgumentError as error:
            message = re.sub(
                r"^row (\d+)", lambda row: f"row {self._rows_done + int(row[1])}", str(error)
            )
            raise InvalidArgumentError(message) from None


def _require_rule_for_gaps(table: Any, columns: Sequence[str], spec: TensorSpec) -> None:
    import pyarrow

    width = math.prod(spec.row_shape)
    takes_gaps = np.array(spec.takes_gaps or [False] * width)
    first = 0
    for name in columns:
        values = table[name].combine_chunks()
        values = getattr(values, "storage", values)
        while hasattr(values.type, "value_type") and values.null_count == 0:
            values = values.flatten()
        count = max(len(values) // len(table), 1)
        if values.null_count > 0:
            gaps = np.flatnonzero(values.is_null().to_numpy(zero_copy_only=False))
            if not pyarrow.types.is_nested(values.type):
                gaps = gaps[~takes_gaps[(first + gaps % count) % width]]
            for gap in gaps[:1]:
                raise InvalidArgumentError(
                    f"row {gap // count + 1}: column {name!r} has a gap, for which the model has "
                    "no rule; fill it in, or give the model an imputer"
                )
        first += count
