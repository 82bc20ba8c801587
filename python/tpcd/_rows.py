"""A frame's tables with their derived figures, as the flat columns that are exported."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ._arrays import Array
from ._frame import Frame
from ._table import Table
from ._tables import SIDE_TABLES

Rows = dict[str, Array]


def _of_frame(frame: Frame, count: int) -> Rows:
    return {
        "run": np.broadcast_to(np.uint32(frame.run), count),
        "frame": np.broadcast_to(np.uint64(frame.number), count),
        "incomplete": np.broadcast_to(frame.incomplete, count),
    }


def _named(frame: Frame, index: str, count: int) -> Rows:
    return _of_frame(frame, count) | {index: np.arange(count, dtype=np.uint32)}


def _single(**columns: Array) -> Rows:
    return {name: values.astype(np.float32) for name, values in columns.items()}


def track_rows(frame: Frame) -> Rows:
    t = frame.tracks
    beam = t.at_beam_line()
    px, py, pz = beam.momentum.T
    return (
        _named(frame, "track", len(t))
        | _single(pt=t.pt, p=t.p, eta=t.eta, phi=t.phi)
        | {"charge": t.charge, "n_clusters": t.n_clusters}
        | _single(dca_xy=beam.offset, dca_z=beam.z)
        | _single(beam_phi=beam.phi, beam_px=px, beam_py=py, beam_pz=pz)
        | t._by_item()
    )


def cluster_rows(frame: Frame) -> Rows:
    x, y, z = frame.cluster_positions().T
    return (
        _named(frame, "cluster", len(frame.clusters))
        | {"track": frame.cluster_tracks().astype(np.int32)}
        | _single(x=x, y=y, z=z)
        | frame.clusters._by_item()
    )


def side_rows(name: str, frame: Frame) -> Rows:
    table = frame._get(name, SIDE_TABLES[name])
    return _named(frame, table._row, len(table)) | table._by_item()


def true_rows(name: str, frame: Frame) -> Rows:
    table = frame._get(name, Table)
    return _of_frame(frame, len(table)) | table._by_item()


ROWS_OF: dict[str, Callable[[Frame], Rows]] = {
    "tracks": track_rows,
    "clusters": cluster_rows,
    **{name: partial(side_rows, name) for name, table in SIDE_TABLES.items() if table._always},
    **{name: partial(true_rows, name) for name in ("true_particles", "true_collisions")},
}


def columns(frame: Frame, table: str = "tracks") -> Rows:
    """The columns that `export` writes for a frame's "tracks", "clusters" or another table."""
    if table not in ROWS_OF:
        raise ValueError(f"the table is {table!r}, not one of {', '.join(ROWS_OF)}")
    return ROWS_OF[table](frame)
