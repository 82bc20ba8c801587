"""Reads a user's events from a table, with a row for each particle or deposit."""

import array
import csv
import io
import itertools
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np

from ._arrays import Array, converted
from ._errors import FormatError
from ._events import END, MOMENTUM, POSITION, Deposits, Particles
from ._export import imported

Columns = dict[str, Array]
Kind = type[Particles | Deposits]

VERTEX = ("vertex_x", "vertex_y", "vertex_z")
SEPARATORS = ",;\t "
HEADER_LINES = 100

# Each unit's size in the one that Deposits have. Names are in lower case.
LENGTHS = {"um": 1e-3, "µm": 1e-3, "μm": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}
ENERGIES = {"ev": 1e-6, "kev": 1e-3, "mev": 1.0, "gev": 1e3, "tev": 1e6}
MOMENTA = ENERGIES | {f"{unit}/c": size for unit, size in ENERGIES.items()}
TIMES = {"ps": 1e-3, "ns": 1.0, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9}
UNITS = dict.fromkeys((*POSITION, *END, *VERTEX), LENGTHS) | dict.fromkeys(MOMENTUM, MOMENTA)
UNITS |= {"energy": ENERGIES, "time": TIMES}
UNIT_IN_BRACKETS = re.compile(r"(.*?)_?[(\[]_?(.*?)_?[)\]]")
BARE_UNIT = re.compile(r"(.*?)[_/]([^_/]+(?:/c)?)")


class _Choice(NamedTuple):
    heading: str
    factor: float


def _name_and_unit(heading: str) -> tuple[str, str]:
    """As in `x`, `End X (mm)`, `x [mm]`, `x/mm` or `x_mm`."""
    text = "_".join(heading.lower().split())
    if bracketed := UNIT_IN_BRACKETS.fullmatch(text):
        return bracketed[1], bracketed[2].strip("-")
    bare = BARE_UNIT.fullmatch(text)
    return (bare[1], bare[2]) if bare and bare[2] in UNITS.get(bare[1], ()) else (text, "")


def _factor(name: str, unit: str, kind: Kind) -> float:
    sizes = UNITS.get(name, {})
    if not unit:
        return 1
    if unit not in sizes:
        raise FormatError(f"`{name}` cannot have the unit {unit!r:.60}")
    return sizes[unit] / (1 if kind is Deposits else sizes["cm" if sizes is LENGTHS else "gev"])


def _chosen(headings: Iterable[str], kind: Kind) -> dict[str, _Choice]:
    """The file's column for each of the kind's that it has."""
    named = [(heading, *_name_and_unit(heading)) for heading in headings if heading.strip()]
    if kind is Particles and {name for _, name, _ in named} >= {*Deposits._required(())}:
        raise FormatError("it has the columns of deposits: give deposits=True or --deposits")
    chosen, unread = {}, []
    for heading, name, unit in named:
        if name in chosen:
            raise FormatError(f"it has the column `{name}` twice")
        if name in ("event", *VERTEX, *kind._schema):
            chosen[name] = _Choice(heading, _factor(name, unit, kind))
        else:
            unread.append(heading.strip())
    if unread:  # one may be an optional column under another name, such as vx
        warnings.warn(f"these columns are not read: {', '.join(unread):.200}", stacklevel=1)
    return chosen


def _taken(chosen: dict[str, _Choice], read: Callable[[str], Array]) -> Columns:
    return {
        name: read(heading) if factor == 1 else converted(name, read(heading), float) * factor
        for name, (heading, factor) in chosen.items()
    }


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(
        (line.strip(" \r\n") for line in lines), delimiter=separator, skipinitialspace=True
    )


def _csv_header(lines: list[str]) -> tuple[int, list[str], str]:
    """The number of lines before the first row, the columns' headings, and the separator."""
    # Geant4's own files have a line `#column TYPE NAME` for each, and the separator's code.
    if declared := [n for n, line in enumerate(lines) if line.startswith("#column ")]:
        code = re.search(r"^#separator (\d{1,3})\b", "".join(lines), re.MULTILINE)
        headings = [lines[n].split(maxsplit=2)[-1] for n in declared]
        return declared[-1] + 1, headings, chr(int(code[1])) if code else ","
    for (number, line), separator in itertools.product(enumerate(lines), SEPARATORS):
        with_units = re.sub(r" +(?=[(\[])", "", line.lstrip("#"))  # blanks may be the separator
        headings = next(_split([with_units], separator))
        names = {_name_and_unit(heading)[0] for heading in headings}
        if "event" in names and names & {"x", "px"}:
            return number + 1, headings, separator
    raise FormatError(f"none of its first {HEADER_LINES} lines names `event`, and `px` or `x`")


def _number(text: str, separator: str) -> float:
    """NaN for text that is none. Semicolons part the fields where the comma is the decimal sign."""
    plain = text.replace("\N{MINUS SIGN}", "-")
    try:
        return float(plain.replace(",", ".") if separator == ";" else plain)
    except ValueError:
        return math.nan


def _csv(file: IO[bytes], kind: Kind) -> Columns:
    with io.TextIOWrapper(file, "utf-8-sig", "replace") as lines:
        head = list(itertools.islice(lines, HEADER_LINES))
        skipped, headings, separator = _csv_header(head)
        chosen = _chosen(headings, kind)
        places = {name: headings.index(choice.heading) for name, choice in chosen.items()}
        columns = {headings[place]: array.array("d") for place in places.values()}
        rows = _split(itertools.chain(head[skipped:], lines), separator)
        for line, row in enumerate(rows, skipped + 1):
            if not "".join(row).strip() or _is_remark(row[0]):
                continue
            if any(row[len(headings) :]):
                raise FormatError(f"line {line} has {len(row)} values, for {len(headings)} columns")
            for name, place in places.items():
                text = row[place] if place < len(row) else ""
                if not math.isfinite(value := _number(text, separator)):
                    raise FormatError(f"line {line}: `{name}` is {text!r:.60}, not a number")
                columns[headings[place]].append(value)
    return _taken(chosen, lambda heading: np.array(columns[heading]))


def _is_remark(field: str) -> bool:
    """A spreadsheet's #REF! or #N/A is a damaged row."""
    return re.match(r"#(?![A-Z][A-Z/])", field) is not None


def _npz(file: IO[bytes], kind: Kind) -> Columns:
    if not zipfile.is_zipfile(file):
        raise FormatError("it is no archive of numpy.savez")
    file.seek(0)
    with np.load(file) as arrays:
        return _taken(_chosen(arrays, kind), arrays.get)


def _parquet(file: IO[bytes], kind: Kind) -> Columns:
    table = imported("pyarrow.parquet", "parquet").ParquetFile(file)
    chosen = _chosen(table.schema_arrow.names, kind)
    return _taken(chosen, lambda heading: table.read([heading])[0].to_numpy())


def _root(file: IO[bytes], kind: Kind) -> Columns:
    with imported("uproot", "root").open(file) as root:
        trees = root.keys(filter_classname=["TTree", "ROOT::RNTuple"], cycle=False)
        if len(trees) != 1:
            raise FormatError(f"it has {len(trees)} TTrees and RNTuples, not one")
        branches = dict(root[trees[0]].items())
        return _taken(_chosen(branches, kind), lambda name: branches[name].array(library="np"))


TABLES = {".csv": _csv, ".npz": _npz, ".parquet": _parquet, ".root": _root}
NO_TABLE = f"its name ends in none of {', '.join(TABLES)}"


def table_events(file: IO[bytes], suffix: str, kind: Kind) -> Iterator[Particles | Deposits]:
    columns = TABLES[suffix](file, kind)
    if absent := [name for name in ("event", *kind._required(())) if name not in columns]:
        raise FormatError(f"the column `{absent[0]}` is absent")
    event = converted("event", columns.pop("event"), np.int64)
    if uneven := [name for name, v in columns.items() if v.shape != event.shape or v.ndim != 1]:
        raise FormatError(f"`{uneven[0]}` and `event` are not flat columns of one length")
    vertex = [converted(name, columns.pop(name), float) for name in VERTEX if name in columns]
    if 0 < len(vertex) < len(VERTEX):
        raise FormatError(f"the columns {', '.join(VERTEX)} must come together")
    order = np.argsort(event, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(event[order])) + 1) if len(event) else ():
        at = [values[rows[0]] for values in vertex] or None
        try:
            if any((values[rows] != values[rows[0]]).any() for values in vertex):
                raise FormatError(
                    f"its rows differ in {', '.join(VERTEX)}, which are the whole event's: "
                    f"a row's own place is {', '.join(POSITION)}"
                )
            one = kind(vertex=at, **{name: values[rows] for name, values in columns.items()})
        except FormatError as cause:
            raise FormatError(f"event {event[rows[0]]}: {cause}") from None
        yield one
