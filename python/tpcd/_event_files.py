"""Opens a file of a user's events, and chooses its reader by its name."""

import bz2
import csv
import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ._errors import FormatError
from ._event_tables import NO_TABLE, TABLES, table_events
from ._events import Deposits, Particles
from ._files import Source
from ._hepmc import hepmc_events

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
DAMAGE = (ValueError, EOFError, OSError, csv.Error, lzma.LZMAError, zlib.error, zipfile.BadZipFile)


def read_events(path: Source, *, deposits: bool = False) -> Iterator[Particles | Deposits]:
    """The events of a HepMC file or stream, with their final particles; or a table's, by `event`.

    A table ends in .csv, .npz, .parquet or .root, and has the columns of Particles or Deposits.
    """
    with ExitStack() as stack:
        if isinstance(path, str | os.PathLike):
            name, plain = os.fspath(path), Path(path)
            opener = OPENERS.get(plain.suffix.lower())
            suffix = (plain.with_suffix("") if opener else plain).suffix.lower()
            file = stack.enter_context((opener or open)(path, "rb"))
        else:
            name, suffix, file = getattr(path, "name", "the stream"), "", path
        try:
            if suffix in TABLES:
                yield from table_events(file, suffix, Deposits if deposits else Particles)
            elif deposits:
                raise FormatError(f"deposits need a table, and {NO_TABLE}")
            else:
                yield from hepmc_events(file)
        except DAMAGE as cause:
            if isinstance(cause, OSError) and cause.errno:  # gzip, bz2 and uproot give no number
                raise
            raise FormatError(f"{name}: {cause}") from None
