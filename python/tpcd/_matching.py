"""Tracks and particles, matched by libtpcd with the rules of `tpcd qa`."""

import copy
import ctypes
import math
import warnings
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property

import numpy as np

from . import _binding, _wire
from ._arrays import Array, whole_number
from ._encoding import digit_messages, each, table_messages
from ._errors import AbsentError, Error, FormatError
from ._frame import MAX_U32, Frame
from ._tables import TrueParticles
from ._tracks import NO_TRACK, TRUE_COLUMNS, Tracks

# As lib/tpcd.h has them.
TRACK_MATCH = np.dtype(
    [("particle", "u4"), ("rows", "u4"), ("purity", "f4"), ("pure", "?"), ("counts", "?")],
    align=True,
)
PARTICLE_MATCH = np.dtype(
    [("tracks", "u4"), ("best", "u4"), ("coverage", "f4"), ("found", "?")], align=True
)
LONGEST_DRIFT = 1.25  # of the nominal one: allows for distortions, diffusion and shaping


class _TrueFrame:
    def __init__(self, frame: Frame) -> None:
        if "true_particles" not in frame:
            raise AbsentError(
                f"in the truth, run {frame.run} frame {frame.number} has no true_particles: "
                "give the digits, simulated with their truth"
            )
        self.frame, self.particles = frame, frame.true_particles

    @cached_property
    def messages(self) -> list[bytes]:
        return [_wire.encode(message) for message in digit_messages(self.frame, labels=True)]


def _in_order(frames: Frame | Iterable[Frame], what: str) -> Iterator[Frame]:
    before = None
    for frame in each(frames):
        if before and (frame.run != before[0] or frame.number <= before[1]):
            raise FormatError(
                f"in the {what}, run {frame.run} frame {frame.number} follows run {before[0]} "
                f"frame {before[1]}: matching takes one run, in order"
            )
        before = (frame.run, frame.number)
        yield frame


def _reach(result: Frame) -> int:
    """How many frames may lie between a particle's listing and its track."""
    c = result.tracks._known_conditions()
    drift_us = LONGEST_DRIFT * c.drift_length / c.drift_velocity + abs(c.time_offset)
    return math.ceil(drift_us / c.bin / result.bins)


def _warn_of_absent_truth(result: Frame, truth: Container[int]) -> None:
    """A cluster's centre may lie up to a bin outside the frame of its digits."""
    time = result.clusters.time[result.tracks.cluster]
    borrowed = time[(time < -1) | (time > result.bins + 1)]
    if any(result.number + int(k) not in truth for k in np.unique(borrowed // result.bins)):
        warnings.warn(
            "stitched tracks reach into frames that the truth lacks, and so may seem impure",
            stacklevel=4,
        )


def _match_tracks(result: Frame, truth: dict[int, _TrueFrame], min_clusters: int) -> Array:
    if cause := result._broken_link():
        raise AbsentError(f"tracks are matched by their clusters, and {cause}")
    plain = Frame(
        run=result.run,
        number=result.number,
        bins=result.bins,
        clusters=result.clusters,
        tracks=result.tracks,
        conditions=result.tracks._known_conditions(),
    )
    messages = [_wire.encode(m) for k in ("clusters", "tracks") for m in table_messages(plain, k)]
    time = result.clusters.time
    early, late = (time < 0).any(), (time >= result.bins - 1).any()
    for number, frame in truth.items():
        if number == result.number or (early if number < result.number else late):
            messages += frame.messages
    matches = np.zeros(len(result.tracks), TRACK_MATCH)
    error = ctypes.create_string_buffer(_binding.ERROR_BYTES)
    if not _binding.library().tpcd_match_tracks(
        len(messages),
        (ctypes.c_char_p * len(messages))(*messages),
        (ctypes.c_size_t * len(messages))(*map(len, messages)),
        min_clusters,
        len(matches),
        matches.ctypes.data,
        error,
        len(error),
    ):
        raise Error(error.value.decode(errors="replace"))
    return matches


def _with_particles(tracks: Tracks, matches: Array, truth: Iterable[_TrueFrame]) -> Tracks:
    added = {name: matches[name].copy() for name in ("particle", "purity", "pure")}
    added |= {name: Tracks._schema[name].zeros(len(tracks)) for name in TRUE_COLUMNS}
    for particles in (frame.particles for frame in truth if len(frame.particles)):
        order = np.argsort(particles.id)
        at = order[np.searchsorted(particles.id, added["particle"], sorter=order) % len(order)]
        listed = particles.id[at] == added["particle"]
        for name in TRUE_COLUMNS:
            added[name][listed] = particles[name.removeprefix("true_")][at[listed]]
    return Tracks._of(tracks._columns | added)._under(tracks._conditions)


def _with_tracks(particles: TrueParticles, matches_by_frame: dict[int, Array]) -> TrueParticles:
    matches = np.concatenate(list(matches_by_frame.values()), dtype=TRACK_MATCH)
    order = np.argsort(particles.id)
    ids, rows = particles.id[order], particles.rows[order]
    by_id, fates = np.zeros(len(ids), PARTICLE_MATCH), np.zeros(len(ids), PARTICLE_MATCH)
    _binding.library().tpcd_match_particles(
        len(ids),
        ids.ctypes.data,
        rows.ctypes.data,
        len(matches),
        matches.ctypes.data,
        by_id.ctypes.data,
    )
    fates[order] = by_id
    counts = [len(of_frame) for of_frame in matches_by_frame.values()]
    best = np.where(fates["best"] == NO_TRACK, len(matches), fates["best"])
    tracks = np.concatenate([*map(np.arange, counts), [-1]]).astype(np.int32)
    frames = np.repeat(np.array([*matches_by_frame, 0], np.uint64), [*counts, 1])
    added = {"n_tracks": fates["tracks"].copy(), "track": tracks[best], "track_frame": frames[best]}
    added |= {name: fates[name].copy() for name in ("coverage", "found")}
    return TrueParticles._of(particles._columns | added)


class _Matcher:
    """Holds only the frames within reach of the latest result."""

    def __init__(self, truth: Iterator[Frame], min_clusters: int) -> None:
        self._truth, self._min_clusters = truth, min_clusters
        self._read_to = -1
        self._true: dict[int, _TrueFrame] = {}
        self._matches: dict[int, Array] = {}
        self._waiting: list[Frame] = []
        self.reach = 0

    def _read_truth(self, first: int, last: int) -> None:
        while self._read_to < last and (frame := next(self._truth, None)) is not None:
            self._read_to = frame.number
            if frame.number >= first:
                self._true[frame.number] = _TrueFrame(frame)
        self._true = {n: frame for n, frame in self._true.items() if n >= first}

    def add(self, given: Frame) -> None:
        result = copy.copy(given)
        result._content = dict(given._content)
        self._waiting.append(result)
        if "tracks" not in result:
            return
        self.reach = max(self.reach, _reach(result))
        self._read_truth(result.number - self.reach, result.number + self.reach)
        own = self._true[result.number].frame if result.number in self._true else None
        if own is None or own.run != result.run:
            raise AbsentError(f"the truth has no frame {result.number} of run {result.run}")
        matches = self._matches[result.number] = _match_tracks(
            result, self._true, self._min_clusters
        )
        _warn_of_absent_truth(result, self._true)
        result._content["tracks"] = _with_particles(result.tracks, matches, self._true.values())
        result._content |= {
            n: own._content[n] for n in ("true_particles", "true_collisions") if n in own
        }

    def finished(self, last: float) -> Iterator[Frame]:
        """The results up to this number, once their particles can have no more tracks."""
        while self._waiting and self._waiting[0].number <= last:
            result = self._waiting.pop(0)
            self._matches = {
                n: m for n, m in self._matches.items() if n >= result.number - self.reach
            }
            if result.number in self._matches:
                result._content["true_particles"] = _with_tracks(
                    result.true_particles, self._matches
                )
            yield result


def _twice(frames: Iterator[Frame]) -> tuple[Iterator[Frame], Iterator[Frame]]:
    """As itertools.tee, which would hold dozens of frames that both have passed."""

    def branch(own: deque[Frame], other: deque[Frame]) -> Iterator[Frame]:
        while True:
            if own:
                yield own.popleft()
            elif (frame := next(frames, None)) is None:
                return
            else:
                other.append(frame)
                yield frame

    first: deque[Frame] = deque()
    second: deque[Frame] = deque()
    return branch(first, second), branch(second, first)


def match(
    results: Frame | Iterable[Frame] | Callable[[Iterator[Frame]], Iterable[Frame]],
    truth: Frame | Iterable[Frame],
    *,
    min_clusters: int = 0,
) -> Iterator[Frame]:
    """The results with their truth: each track with its particle, and each particle with its track.

    Both are frames of one run, in order. `results` may be a function such as `stitch`, which makes
    them from the truth's frames. `min_clusters` is as for `tpcd qa`, and 0 its default.
    """
    least = whole_number("min_clusters", min_clusters, 0, MAX_U32)
    if callable(results):
        digits, truth = _twice(each(truth))
        results = results(digits)
    matcher = _Matcher(_in_order(truth, "truth"), least)
    for result in _in_order(results, "results"):
        matcher.add(result)
        yield from matcher.finished(result.number - matcher.reach)
    yield from matcher.finished(math.inf)
