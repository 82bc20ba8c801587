"""What a node records, and what a bad disk does to it."""

import ctypes
import os
import resource
import shutil
import signal
import struct

import pytest

from harness import PATIENCE_S, wait_for
from messages import SECTORS, bulky_frame, empty_frame, pack, split, unpack

MIB = 1 << 20


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "a recording"


@pytest.fixture
def start_recorder(start_node, folder):
    def start(*keys, **node_keys):
        options = [f"--set=record.{key}" for key in [f"folder={folder}", *keys]]
        return start_node(*options, **node_keys)

    return start


def files(folder, kind):
    return [path.read_bytes() for path in sorted(folder.glob(f"{kind}-*.tpc"))]


def frames_in(folder):
    return sorted({m["frame"] for data in files(folder, "input") for m in unpack(data)})


def settled(node, frames):
    def stats():
        now = node.stats()
        return now["frames_recorded"]["input"] + now["frames_unrecorded"]["input"] == frames and now

    return wait_for(stats)


def test_files_rotate_between_frames_and_outlast_a_kill(
    tpcd, start_recorder, folder, all_digits, expected
):
    node = start_recorder("file_size=0.001")
    node.send(sorted(all_digits, key=lambda m: m["sector"]))
    wait_for(lambda: node.stats()["frames_recorded"] == {"input": 3, "results": 3})
    assert node.stats()["bytes_recorded"] == sum(path.stat().st_size for path in folder.iterdir())
    node.exit_status = -signal.SIGKILL
    node.stop(signal.SIGKILL)
    assert files(folder, "input") == [pack(all_digits[i * SECTORS :][:SECTORS]) for i in range(3)]
    assert [split(data) for data in files(folder, "results")] == [
        split(expected)[i : i + 2] for i in (0, 2, 4)
    ]

    again = start_recorder("results=false")
    again.send(empty_frame(3))
    again.wait_for(frames_done=1)
    again.stop()
    assert (frames_in(folder), len(files(folder, "results"))) == ([0, 1, 2, 3], 3)


def test_the_cap_deletes_the_oldest_of_its_own_files_only(start_recorder, folder):
    folder.mkdir()
    others = [folder / name for name in ["input-1.tpc", "input-00000001.tpc.keep", "notes"]]
    for path in others:
        path.write_bytes(bytes(MIB))
    node = start_recorder("total_size=1")
    for number in range(20):
        node.send(bulky_frame(number, MIB // 10))
        settled(node, number + 1)
    node.stop()
    for path in others:
        path.unlink()
    assert MIB / 2 < sum(path.stat().st_size for path in folder.iterdir()) <= MIB
    kept = frames_in(folder)
    assert kept == list(range(kept[0], 20))


def test_a_lowered_cap_deletes_many_files_at_once(start_recorder, folder):
    folder.mkdir()
    for number in range(1, 5001):
        with (folder / f"{'input' if number % 2 else 'results'}-{number:08}.tpc").open("w") as old:
            old.truncate(MIB // 4)
    node = start_recorder("total_size=1", "results=false")
    node.send(empty_frame())
    node.wait_for(frames_done=1)
    node.stop()
    assert "the disk hangs" not in node.log()
    assert sorted(int(path.stem[-8:]) for path in folder.iterdir()) == [4998, 4999, 5000, 5001]


@pytest.mark.parametrize(("cap", "listings"), [(0, 0), (1100, 2)])
def test_a_large_folder_is_not_listed_for_each_file(start_recorder, folder, cap, listings):
    in_open, in_isdir = 0x20, 0x40000000
    folder.mkdir()
    for number in range(1, 4401):
        with (folder / f"input-{number:08}.tpc").open("w") as old:
            old.truncate(MIB // 4)
    node = start_recorder(f"total_size={cap}", "file_size=0.001", "results=false")
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb") as watch:
        assert libc.inotify_add_watch(watch.fileno(), bytes(folder), in_open) >= 0
        for number in range(8):
            node.send(bulky_frame(number, MIB // 4))
        settled(node, 8)
        events = watch.read()
    assert events.count(struct.pack("I", in_open | in_isdir)) == listings
    numbers = sorted(int(path.stem[-8:]) for path in folder.iterdir())
    assert numbers == list(range(10 if cap else 1, 4409))


def test_it_goes_on_when_a_name_is_taken_or_the_folder_is_removed(start_recorder, folder):
    node = start_recorder("results=false")
    (folder / "input-00000001.tpc").touch()
    node.send(empty_frame(0))
    settled(node, 1)
    assert files(folder, "input") == [b"", pack(empty_frame(0))]
    shutil.rmtree(folder)
    node.send(empty_frame(1))
    settled(node, 2)
    assert [path.name for path in folder.iterdir()] == ["input-00000003.tpc"]


def test_a_full_disk_stops_only_the_recording_and_it_resumes(start_recorder, folder):
    node = start_recorder("results=false")
    node.send(bulky_frame(0, MIB))
    settled(node, 1)
    unlimited = resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (3 * MIB // 2, unlimited[1]))
    node.send([*bulky_frame(1, 2 * MIB), *bulky_frame(2, 2 * MIB)])
    stats = settled(node, 3)
    assert stats["frames_unrecorded"] == {"input": 2, "results": 0}
    assert "File too large" in stats["alarms"]["recording_stopped"]
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, unlimited)
    node.send(bulky_frame(3, 2 * MIB))
    assert settled(node, 4)["alarms"] == {}
    node.wait_for(frames_done=4)
    assert frames_in(folder) == [0, 3]


@pytest.fixture
def hang(tpcd, tmp_path, monkeypatch):
    """The disk hangs for as long as this file exists."""
    flag = tmp_path / "hang"
    flag.touch()
    monkeypatch.setenv("TPCD_SLOW_DISK", str(flag))
    monkeypatch.setenv(
        "LD_PRELOAD", str(tpcd.path.parent.resolve() / "tests/daemon/libslow_disk.so")
    )
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0", prepend=":")
    return flag


def test_a_hanging_disk_stops_only_the_recording_and_it_resumes(hang, start_recorder, folder):
    node = start_recorder("results=false", memory=96)
    for number in range(8):
        node.send(bulky_frame(number, 5 * MIB))
    stats = node.wait_for(frames_done=8)
    assert stats["frames_unrecorded"]["input"] == 6
    assert stats["alarms"]["recording_stopped"] == "the disk is too slow"
    hang.unlink()
    settled(node, 8)
    node.send(empty_frame(8))
    assert "recording_stopped" not in settled(node, 9)["alarms"]
    assert frames_in(folder) == [0, 1, 8]


@pytest.mark.usefixtures("hang")
def test_a_hanging_disk_does_not_hold_up_a_shutdown(start_recorder):
    node = start_recorder()
    node.send(empty_frame())
    node.wait_for(frames_done=1)
    node.process.terminate()
    assert node.process.wait(PATIENCE_S) == 0
    assert "the disk hangs" in node.log()
