"""libtpcd's stream of frames, against `tpcd reco` with stitching."""

import ctypes
import itertools

import pytest

import tpcd
from support import assert_equal_results, program
from tpcd import _binding, _wire

FRAMES, FRAME_NS = 9, 59_880
STITCH = ["--backend", "cpu", "--set", "frames.stitch=true"]


@pytest.fixture(scope="module")
def stream_file(tmp_path_factory):
    """Each frame is shorter than a drift, and so borrows from two on each side."""
    path = tmp_path_factory.mktemp("stream") / "digits.tpc"
    sparse = ["--system", "pp", "--rate", 2e4, "--noise", 0, "--seed", 5, "--bins", 300]
    program("sim", *sparse, "--frames", FRAMES, "-o", path)
    return path


def changed(frame, **keys):
    return [{**message, **keys} for message in frame]


STREAMS = {
    "whole": lambda f: f,
    "swapped, lost and late": lambda f: [f[1], f[0], f[3], f[4], f[5], f[2], f[6], f[8]],
    "a sector lost": lambda f: [*f[:8], f[8][1:]],
    "a trigger and a new run": lambda f: [
        *f[:2],
        changed(f[2], time0=5.0),
        f[3],
        *(changed(frame, run=2) for frame in f[4:6]),
    ],
}


@pytest.mark.parametrize("name", STREAMS)
def test_the_library_gives_recos_bytes(stream_file, name):
    by_number = itertools.groupby(tpcd.messages(stream_file), lambda message: message["frame"])
    frames = STREAMS[name]([list(messages) for _, messages in by_number])
    encoded = [[_wire.encode(message) for message in frame] for frame in frames]
    library, written = _binding.library(), bytearray()
    take = _binding.Take(lambda _, data, size: not written.extend(ctypes.string_at(data, size)))
    settings = (ctypes.c_char_p * 2)(b"frames.stitch=true")
    reco = library.tpcd_reco_create(None, settings, 2, None, 0)
    for frame in [*encoded, None]:
        for message in frame or []:
            assert library.tpcd_reco_add_message(reco, message, len(message))
        assert library.tpcd_reco_push(reco) if frame else library.tpcd_reco_flush(reco)
        while library.tpcd_reco_due(reco):
            assert library.tpcd_reco_pull(reco, None, None)
            assert library.tpcd_reco_write(reco, take, None)
    library.tpcd_reco_destroy(reco)
    digits = b"".join(itertools.chain(*encoded))
    assert written == program("reco", "-", "-o", "-", *STITCH, input=digits).stdout


@pytest.mark.filterwarnings("error")
def test_stitch_gives_recos_frames_as_they_become_due(stream_file, tmp_path):
    program("reco", stream_file, "-o", tmp_path / "out.tpc", *STITCH)
    taken = []

    def frames():
        for frame in tpcd.read(stream_file):
            frame.start_ns = FRAME_NS * frame.number
            taken.append(frame.number)
            yield frame

    tracks = 0
    for ours, theirs in zip(tpcd.stitch(frames()), tpcd.read(tmp_path / "out.tpc"), strict=True):
        assert_equal_results(ours, theirs)
        assert ours.stitched == (2 <= ours.number < FRAMES - 2)
        assert ours.start_ns == FRAME_NS * ours.number
        assert taken[-1] == min(ours.number + 2, FRAMES - 1)
        tracks += len(ours.tracks)
    assert tracks > 50


@pytest.mark.parametrize(("key", "step"), [("first_orbit", 2), ("start_ns", 2 * FRAME_NS)])
def test_frames_that_do_not_touch_get_recos_one_warning(stream_file, tmp_path, key, step):
    frames = list(itertools.islice(tpcd.read(stream_file), 3))
    for frame in frames:
        setattr(frame, key, step * frame.number)
    with pytest.warns(UserWarning, match=f"by `{key}` the next starts") as caught:
        list(tpcd.stitch(frames))
    assert [warning.filename for warning in caught] == [__file__]
    tpcd.write(tmp_path / "apart.tpc", frames)
    log = program("reco", tmp_path / "apart.tpc", "-o", "-", *STITCH).stderr
    assert f"warning: {caught[0].message}\n" in log


def test_a_start_that_is_no_whole_number_is_named(stream_file):
    frame = next(tpcd.read(stream_file))
    frame.start_ns = 1.5e18
    with pytest.raises(tpcd.FormatError, match="`start_ns` is 1.5e"):
        list(tpcd.stitch(frame))


def test_written_clusters_say_whether_they_were_stitched(stream_file, tmp_path):
    ours, theirs = tmp_path / "ours.tpc", tmp_path / "theirs.tpc"
    program("reco", stream_file, "-o", theirs, *STITCH, "--set", "output.messages=clusters")
    tpcd.write(ours, tpcd.read(theirs))
    assert [f.stitched for f in tpcd.read(ours)] == [2 <= n < FRAMES - 2 for n in range(FRAMES)]
