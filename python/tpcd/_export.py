"""Writes tables to Parquet and ROOT in batches, so that memory does not grow with the input."""

import importlib
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from ._encoding import each
from ._errors import AbsentError, Error, FormatError
from ._files import PathName, replacing
from ._frame import Frame
from ._rows import ROWS_OF, Rows

BATCH_BYTES = 2**25
BATCH_FRAMES = 1024  # small frames weigh more in arrays than in values


def imported(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        package = module.partition(".")[0]
        raise Error(f"{cause}: run `pip install {package}`, or take the extra [{extra}]") from None


class _Parquet:
    def __init__(self, path: Path) -> None:
        self._arrow = imported("pyarrow", "parquet")
        self._parquet = imported("pyarrow.parquet", "parquet")
        self._file = path.open("wb")
        self._writer: Any = None

    def append(self, _: str, rows: Rows) -> None:
        lists = self._arrow.FixedSizeListArray.from_arrays
        table = self._arrow.table(
            {k: v if v.ndim == 1 else lists(v.reshape(-1), v.shape[1]) for k, v in rows.items()}
        )
        if self._writer is None:
            # Measured values seldom repeat, so a dictionary of them only costs time and space.
            whole = [name for name, values in rows.items() if values.dtype.kind != "f"]
            self._writer = self._parquet.ParquetWriter(
                self._file, table.schema, use_dictionary=whole
            )
        self._writer.write_table(table)

    def close(self) -> None:
        with self._file:
            if self._writer is not None:
                self._writer.close()


class _Root:
    def __init__(self, path: Path) -> None:
        # Given a name, uproot would take one with a colon for a URL or an object's path.
        self._file = imported("uproot", "root").recreate(path.open("w+b"))
        self._trees: dict[str, Any] = {}

    def append(self, name: str, rows: Rows) -> None:
        if name not in self._trees:
            types = {k: np.dtype((v.dtype, v.shape[1:])) for k, v in rows.items()}
            self._trees[name] = self._file.mktree(name, types)
        if len(rows["run"]):
            self._trees[name].extend(rows)

    def close(self) -> None:
        self._file.close()


FORMATS: dict[str, type[_Parquet | _Root]] = {".parquet": _Parquet, ".root": _Root}


class _Batches:
    """Gathers small frames and cuts large ones, into batches of about BATCH_BYTES."""

    def __init__(self, name: str, file: _Parquet | _Root) -> None:
        self._name, self._file = name, file
        self._held: list[Rows] = []
        self._held_bytes = 0
        self.columns: list[str] = []
        self.count = 0

    def add(self, frame: Frame) -> None:
        rows = ROWS_OF[self._name](frame)
        self.columns = self.columns or list(rows)
        if differing := sorted(rows.keys() ^ set(self.columns)):
            ours, theirs = ("have", "lack") if differing[0] in rows else ("lack", "have")
            raise FormatError(
                f"run {frame.run} frame {frame.number}: the {self._name} {ours} the column "
                f"`{differing[0]}`, which earlier ones {theirs}, as when another release made "
                "them; export them apart, or pass the older results through `tpcd reco` again"
            )
        count = len(rows["run"])
        row_bytes = sum(values[:1].nbytes for values in rows.values())
        step = BATCH_BYTES // max(row_bytes, 1)
        for first in range(0, max(count, 1), step):
            # Copies, or a few rows would keep their whole frame in memory.
            self._held.append({k: v[first : first + step].copy() for k, v in rows.items()})
            self._held_bytes += row_bytes * min(step, count - first)
            if self._held_bytes + row_bytes > BATCH_BYTES or len(self._held) == BATCH_FRAMES:
                self.flush()
        self.count += count

    def flush(self) -> None:
        if self._held:
            rows = {k: np.concatenate([held.pop(k) for held in self._held]) for k in self.columns}
            self._held, self._held_bytes = [], 0
            self._file.append(self._name, rows)


def _open_all(paths: dict[str, PathName], stack: ExitStack) -> dict[str, _Batches]:
    files: dict[Path, _Parquet | _Root] = {}
    batches = {}
    for name, path in paths.items():
        kind, place = FORMATS.get(Path(path).suffix.lower()), Path(path).resolve()
        if kind is None:
            raise Error(f"{path}: the name must end in {' or '.join(FORMATS)}")
        if place not in files:
            files[place] = kind(stack.enter_context(replacing(path)))
            stack.callback(files[place].close)
        elif kind is _Parquet:
            raise Error(f"{path}: a Parquet file holds one table, so give each its own")
        batches[name] = _Batches(name, files[place])
    return batches


def export(
    frames: Frame | Iterable[Frame],
    tracks: PathName | None = None,
    *,
    clusters: PathName | None = None,
    **side_tables: PathName | None,
) -> dict[str, int]:
    """Writes each table that has a path, and returns the numbers of their rows.

    The other tables are named as in a frame: `collisions=PATH`.
    A path ends in .parquet or .root, and tables may share a ROOT file. A failure writes nothing.
    """
    if unknown := sorted(side_tables.keys() - ROWS_OF.keys()):
        raise TypeError(f"export() got an unexpected keyword argument {unknown[0]!r}")
    named = {"tracks": tracks, "clusters": clusters, **side_tables}
    paths = {name: path for name, path in named.items() if path is not None}
    if not paths:
        raise Error(f"nothing to export: name a file for one of {', '.join(ROWS_OF)}")
    lacking: Counter[str] = Counter()
    with ExitStack() as stack:
        tables = _open_all(paths, stack)
        for frame in each(frames):
            for name, batches in tables.items():
                if name in frame:
                    batches.add(frame)
                else:
                    lacking[name] += 1
        for name, batches in tables.items():
            if not batches.columns:
                need = (
                    "results must be matched with truth"
                    if name.startswith("true_")
                    else "digits, or the clusters of an older release, must be reconstructed"
                )
                raise AbsentError(f"no frame has {name}; {need} first")
            batches.flush()
    for name, count in lacking.items():
        warnings.warn(f"frames that have no {name}, and so no rows: {count}", stacklevel=2)
    return {name: batches.count for name, batches in tables.items()}
