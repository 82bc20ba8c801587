"""The results' columns, as core/model/schema.h gives them."""

from typing import Any

import numpy as np

from ._core import FACTS, NUMBERS
from ._table import Column

Columns = dict[str, Column[Any]]

TYPES: dict[str, type[np.generic]] = {
    "uint8_t": np.uint8,
    "int16_t": np.int16,
    "int32_t": np.int32,
    "uint32_t": np.uint32,
    "float": np.float32,
}


def _columns(macro: str, *, required: bool = False, by_item: bool = True) -> Columns:
    return {
        name: Column(
            TYPES[kind], int(NUMBERS.get(values, values)), required=required, by_item=by_item
        )
        for *_, kind, name, values in FACTS["tables"][macro]
    }


def _list_columns() -> Columns:
    columns: Columns = {}
    for offsets, macro, required in FACTS["tables"]["TRACK_LISTS"]:
        columns[offsets] = Column(np.uint32, by_item=False)
        columns |= _columns(macro, by_item=False)
        columns[offsets].required = columns[LISTS[offsets][0]].required = required == "true"
    return columns


# Each column of offsets, and the columns that it leads into.
LISTS = {offsets: tuple(_columns(macro)) for offsets, macro, _ in FACTS["tables"]["TRACK_LISTS"]}

CLUSTERS = _columns("REQUIRED_CLUSTER_COLUMNS", required=True)
CLUSTERS |= _columns("OPTIONAL_CLUSTER_COLUMNS")

# For each table that goes with the tracks: what a row is called, its columns, and whether every
# result of this version has it.
SIDE_TABLES = {
    table: (row, _columns(macro, required=True), always == "true")
    for table, row, macro, _, always in FACTS["tables"]["SIDE_TABLES"]
}

# A message needs all of these, but tracks can do without some until they are written.
TRACKS_TO_WRITE = _columns("REQUIRED_TRACK_COLUMNS")
TRACKS = TRACKS_TO_WRITE | _columns("OPTIONAL_TRACK_COLUMNS")
TRACK_LISTS = _list_columns() | _columns("ASSIGNMENT_COLUMNS", by_item=False)
