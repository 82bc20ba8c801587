"""Reads a user's events: from HepMC, or from a table with a row for each particle or deposit."""

import array
import bz2
import csv
import gzip
import itertools
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from ._arrays import Array, converted
from ._errors import FormatError
from ._events import Deposits, Particles
from ._export import imported
from ._files import PathName

Columns = dict[str, Array]

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DAMAGE = (
    ValueError,
    EOFError,
    csv.Error,
    lzma.LZMAError,
    zlib.error,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
)
FINAL_STATE = 1  # HepMC's status
HEPMC_HEADER_BYTES = 256
VERTEX = ("vertex_x", "vertex_y", "vertex_z")
SEPARATORS = ",;\t "
HEADER_LINES = 100


def _opened(path: Path, mode: str, **options: str) -> IO[Any]:
    file: IO[Any] = OPENERS.get(path.suffix.lower(), open)(path, mode, **options)
    return file


def _final_state(event: Any, units: Any) -> Particles:
    event.set_units(units.GEV, units.CM)
    every = event.numpy.particles
    final = every.status == FINAL_STATE
    vertex = event.vertices[0].position if len(event.vertices) else event.event_pos()
    births = [p.production_vertex for p in itertools.compress(event.particles, final)]
    places = [vertex if birth is None else birth.position for birth in births]
    x, y, z = np.reshape([(place.x, place.y, place.z) for place in places], (-1, 3)).T
    at = (vertex.x, vertex.y, vertex.z)
    momenta = {name: getattr(every, name)[final] for name in ("px", "py", "pz")}
    return Particles(pdg=every.pid[final], **momenta, x=x, y=y, z=z, vertex=at if any(at) else None)


def _hepmc(path: Path) -> Iterator[Particles]:
    pyhepmc = imported("pyhepmc", "hepmc")
    with _opened(path, "rb") as file:
        if b"HepMC::" not in file.read(HEPMC_HEADER_BYTES):
            raise FormatError(
                f"it is no HepMC text, and its name ends in none of {', '.join(TABLES)}"
            )
        # The reader ends without a word at an event that it cannot read.
        count = sum(line.startswith(b"E ") for line in _rewound(file))
        with pyhepmc.open(_rewound(file)) as events:
            for number in range(count):
                if (event := events.read()) is None:
                    raise FormatError(f"event {number}, of {count}, is damaged or cut short")
                yield _final_state(event, pyhepmc.Units)


def _rewound(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    return file


def _key(name: str) -> str:
    return name.strip().lower()


def _chosen(names: Iterable[str], wanted: Collection[str]) -> dict[str, str]:
    """The file's name for each wanted column that it has."""
    found = [name for name in names if _key(name) in wanted]
    keys = [_key(name) for name in found]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        raise FormatError(f"it has the column `{repeated[0]}` twice")
    return dict(zip(keys, found, strict=True))


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(
        (line.strip(" \r\n") for line in lines), delimiter=separator, skipinitialspace=True
    )


def _csv_header(lines: list[str]) -> tuple[int, list[str], str]:
    """The number of lines before the first row, the columns' names, and the separator."""
    # Geant4's own files have a line `#column TYPE NAME` for each.
    if declared := [n for n, line in enumerate(lines) if line.startswith("#column ")]:
        return declared[-1] + 1, [lines[n].split()[-1] for n in declared], ","
    for (number, line), separator in itertools.product(enumerate(lines), SEPARATORS):
        names = next(_split([line.lstrip("#")], separator))
        if (keys := {*map(_key, names)}) >= {"event"} and keys & {"x", "px"}:
            return number + 1, names, separator
    raise FormatError(f"none of its first {HEADER_LINES} lines names `event`, and `px` or `x`")


def _csv(path: Path, wanted: Collection[str]) -> Columns:
    with _opened(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        head = list(itertools.islice(file, HEADER_LINES))
        skipped, names, separator = _csv_header(head)
        places = {key: names.index(name) for key, name in _chosen(names, wanted).items()}
        columns = {key: array.array("d") for key in places}
        rows = _split(itertools.chain(head[skipped:], file), separator)
        for number, row in enumerate(rows, skipped + 1):
            if not "".join(row).strip() or row[0].startswith("#"):
                continue
            if any(row[len(names) :]):
                raise FormatError(f"line {number} has {len(row)} values, for {len(names)} columns")
            for key, place in places.items():
                text = row[place] if place < len(row) else ""
                try:
                    columns[key].append(float(text.replace(",", ".") if separator == ";" else text))
                except ValueError:
                    raise FormatError(
                        f"line {number}: `{key}` is {text!r:.60}, not a number"
                    ) from None
    return {key: np.array(values) for key, values in columns.items()}


def _npz(path: Path, wanted: Collection[str]) -> Columns:
    if not zipfile.is_zipfile(path) and path.exists():
        raise FormatError("it is no archive of numpy.savez")
    with np.load(path) as arrays:
        return {key: arrays[name] for key, name in _chosen(arrays, wanted).items()}


def _parquet(path: Path, wanted: Collection[str]) -> Columns:
    with path.open("rb") as file:
        table = imported("pyarrow.parquet", "parquet").ParquetFile(file)
        chosen = _chosen(table.schema_arrow.names, wanted)
        return {key: table.read([name])[0].to_numpy() for key, name in chosen.items()}


def _root(path: Path, wanted: Collection[str]) -> Columns:
    with path.open("rb") as file, imported("uproot", "root").open(file) as root:
        trees = root.keys(filter_classname="TTree", cycle=False)
        if len(trees) != 1:
            raise FormatError(f"it has {len(trees)} TTrees, not one")
        tree = root[trees[0]]
        return {
            k: tree[name].array(library="np") for k, name in _chosen(tree.keys(), wanted).items()
        }


TABLES = {".csv": _csv, ".npz": _npz, ".parquet": _parquet, ".root": _root}


def _by_event(columns: Columns, kind: type[Particles | Deposits]) -> Iterator[Particles | Deposits]:
    if "event" not in columns:
        raise FormatError("the column `event` is absent")
    event = converted("event", columns.pop("event"), np.int64)
    if uneven := [name for name, v in columns.items() if v.shape != event.shape or v.ndim != 1]:
        raise FormatError(f"`{uneven[0]}` and `event` are not flat columns of one length")
    vertex = [columns.pop(name) for name in VERTEX if name in columns]
    order = np.argsort(event, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(event[order])) + 1) if len(event) else ():
        at = [values[rows[0]] for values in vertex] or None
        yield kind(vertex=at, **{name: values[rows] for name, values in columns.items()})


def read_events(path: PathName, *, deposits: bool = False) -> Iterator[Particles | Deposits]:
    """The events of a HepMC file, with their final particles; or those of a table, by `event`.

    A table ends in .csv, .npz, .parquet or .root, and has the columns of Particles or Deposits.
    """
    file = Path(path)
    kind: type[Particles | Deposits] = Deposits if deposits else Particles
    plain = file.with_suffix("") if file.suffix.lower() in OPENERS else file
    try:
        if reader := TABLES.get(plain.suffix.lower()):
            columns = reader(file, {"event", *VERTEX, *kind._schema, *Deposits._required(())})
            if not deposits and all(name in columns for name in Deposits._required(())):
                raise FormatError(
                    "it has the columns of deposits: give deposits=True or --deposits"
                )
            known = {"event", *VERTEX, *kind._schema}
            yield from _by_event({k: v for k, v in columns.items() if k in known}, kind)
        elif deposits:
            raise FormatError(
                f"deposits need a table, whose name ends in one of {', '.join(TABLES)}"
            )
        else:
            yield from _hepmc(file)
    except DAMAGE as cause:
        raise FormatError(f"{path}: {cause}") from None
