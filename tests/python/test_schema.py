"""The package, the program, the library and the manual agree on what the C sources define."""

import ctypes
import itertools
import re

import numpy as np
import pytest

import tpcd
from support import ROOT, program
from tpcd import _binding, _schema
from tpcd._tables import SIDE_TABLES
from tpcd._tracks import MATCH_COLUMNS

WITH_TRACKS = [tpcd.Tracks, *(table for table in SIDE_TABLES.values() if table._always)]
TYPE_NAMES = {np.uint8: "u8", np.int16: "i16", np.int32: "i32", np.uint32: "u32", np.float32: "f32"}
ON_REQUEST = {"given_list", "cluster_count", *MATCH_COLUMNS}
TIMES = "\N{MULTIPLICATION SIGN}"


def columns_of(*tables):
    found = {t._prefix + name: column for t in tables for name, column in t._schema.items()}
    return {name: column for name, column in found.items() if name not in ON_REQUEST}


def documented(page, start, end):
    """The type of each column in a section's tables of columns."""
    section = (ROOT / "docs" / page).read_text().split(start)[1].split(end)[0]
    rows = re.findall(r"^\| (`.*?`) \| (.*?) \|", section, re.MULTILINE)
    rows = [(names, kind) for names, kind in rows if kind != "uint"]  # a count, not a column
    return {name: kind for names, kind in rows for name in re.findall(r"`(\w+)`", names)}


@pytest.mark.parametrize(
    ("tables", "section"),
    [
        ([tpcd.Clusters], ("messages.md", "### `clusters`", "\n#")),
        (WITH_TRACKS, ("messages.md", "### `tracks`", "\n#")),
        ([tpcd.Triggers], ("pages.md", "## Trigger words", "\n#")),
    ],
)
def test_the_manual_has_every_column_with_its_type(tables, section):
    listed, columns = documented(*section), columns_of(*tables)
    assert listed.keys() == columns.keys()
    for name, column in columns.items():
        kind = TYPE_NAMES[column.dtype] + (f" {TIMES} {column.width}" if column.width > 1 else "")
        assert listed[name] == kind if column.by_item else listed[name].startswith(kind), name


def test_every_side_table_has_its_class_and_its_place_in_a_frame():
    for name in _schema.SIDE_TABLES:
        table = SIDE_TABLES[name]
        assert getattr(tpcd, table.__name__) is table
        assert isinstance(getattr(tpcd.Frame(bins=1, **{name: table._empty()}), name), table)
    with pytest.raises(TypeError, match="'colisions'"):
        tpcd.Frame(bins=1, colisions=None)


def test_the_program_writes_and_the_library_lists_every_column(results_file):
    clusters, tracks = itertools.islice(tpcd.messages(results_file), 2)
    name_at = _binding.library().tpcd_reco_column_name
    name_at.restype, name_at.argtypes = ctypes.c_char_p, (ctypes.c_char_p, ctypes.c_size_t)
    for message, tables in [(clusters, [tpcd.Clusters]), (tracks, WITH_TRACKS)]:
        written = {key for key, value in message.items() if isinstance(value, bytes | memoryview)}
        names = (name_at(message["type"].encode(), i) for i in itertools.count())
        listed = {name.decode() for name in itertools.takewhile(bool, names)} - {"given_list"}
        assert written == listed == columns_of(*tables).keys()


def test_results_say_what_made_them_and_older_ones_do_not(results):
    made = results[0].conditions
    assert made.tpcd_version == tpcd.__version__ == program("--version").stdout.decode().split()[1]
    same, other = (tpcd.Reconstructor(None, {k: 9}) for k in ("node.open_frames", "field.bz"))
    assert same.conditions.config_checksum == made.config_checksum
    assert other.conditions.config_checksum not in (None, made.config_checksum)
    older = next(tpcd.read(ROOT / "tests" / "data" / "results-v1.tpc")).conditions
    assert (older.tpcd_version, older.config_checksum) == (None, None)
    with pytest.raises(tpcd.FormatError, match="`config_checksum` of the conditions is 5"):
        tpcd.Conditions(dict(made) | {"config_checksum": 5})


def test_the_library_judges_clusters_and_sectors_for_the_package():
    outside = tpcd.Clusters(
        sector=[0, 99], row=[0, 0], pad=[1, 1], time=[1, 1], qmax=[9, 9], qtot=[9, 9]
    )
    with pytest.raises(tpcd.FormatError, match="outside the detector"):
        tpcd.Reconstructor().refit(tpcd.Frame(bins=9, clusters=outside), [])
    with pytest.raises(tpcd.Error, match="no sector is left"):
        tpcd.Reconstructor(None, {"readout.sectors_off": "0-35"})
