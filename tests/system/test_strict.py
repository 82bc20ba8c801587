"""The program with the strict back end in the GPU's place, and the real one with no GPU."""

import json
import os
import re
import subprocess

import pytest

from harness import PATIENCE_S, ROOT, Program, receive_bytes, wait_for
from messages import empty_frame, pack, split, unpack

GPU_CHECK = Program(ROOT / "scripts" / "gpu-check")
SHORT_DRIFT = "--set=detector.drift_length=35"


@pytest.fixture
def _no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(scope="module")
def all_digits(tpcd):
    """Two short frames, since the strict back end's time grows with their length."""
    collision = ["--rate", 0, "--dndeta", 80, "--noise", 0.7, "--bins", 96, SHORT_DRIFT]
    return unpack(tpcd("sim", *collision, "--frames", 2, "-o", "-").stdout)


@pytest.fixture(scope="module")
def frame(all_digits):
    return [m for m in all_digits if m["frame"] == 0]


@pytest.fixture(scope="module")
def expected(tpcd, all_digits):
    data = tpcd.reco(all_digits).stdout
    assert all(m["count"] > 10 for m in unpack(data)), "equal bytes must not mean equally empty"
    return data


@pytest.fixture
def first_results(expected):
    return pack(split(expected)[:2])


def test_reco_gives_the_cpus_bytes(tpcd_strict, frame, first_results, monkeypatch):
    monkeypatch.setenv("TPCD_STRICT_SEED", "2")
    done = tpcd_strict.reco(frame, "--backend", "cuda")
    assert "strict test device" in done.stderr
    assert done.stdout == first_results


def test_one_frame_uploads_while_another_computes(
    tpcd_strict, start_node, all_digits, frame, expected, monkeypatch
):
    monkeypatch.setenv("TPCD_STRICT_STALL", "fit_lists")
    node = start_node("--backend", "cuda", program=tpcd_strict)
    subscriber = node.subscribe()
    node.send(frame)
    wait_for(lambda: "fit_lists stalls" in node.log())
    stats = node.stats()
    assert (stats["backend"], stats["frames_running"], stats["frames_done"]) == ("strict", 1, 0)

    # The first frame's kernel cannot end before all of the second is on the device.
    second = [m for m in all_digits if m["frame"] == 1]
    node.send(second)
    assert receive_bytes(subscriber, 4) == split(expected)
    uploaded = int(re.search(r"resumes after uploads of (\d+) bytes", node.log())[1])
    assert uploaded >= sum(len(m["data"]) for m in second) > 0


def test_queued_small_frames_share_their_launches(tpcd, tpcd_strict, start_node, tmp_path):
    count, path = 16, tmp_path / "digits.tpc"
    detector = [SHORT_DRIFT, "--set=detector.sectors_per_side=3"]
    collisions = ["--rate", 0, "--dndeta", 10, "--noise", 0, "--bins", 64, "--frames", count]
    tpcd("sim", *collisions, *detector, "-o", path)
    once = ["--backend", "cuda", "--repeat", 1, "--no-live", "--json"]
    [alone] = json.loads(tpcd_strict("bench", path, *once, *detector).stdout)["runs"]
    assert alone["waits"] == 1

    digits = unpack(path.read_bytes())
    node = start_node("--backend", "cuda", *detector, program=tpcd_strict, queue_frames=count)
    subscriber = node.subscribe()
    node.send(digits)
    assert receive_bytes(subscriber, 2 * count) == split(tpcd.reco(digits, *detector).stdout)
    assert node.wait_for(frames_done=count)["backend_launches"] < 0.7 * count * alone["launches"]


@pytest.mark.parametrize(
    ("kernel", "stage"),
    [
        ("write_clusters", "clusters"),
        ("find_start_hits", "sector_tracks"),
        ("write_segments", "extrapolation"),
        ("match_ends", "merge"),
    ],
)
def test_selftest_names_the_stage_of_a_corrupted_kernel(tpcd_strict, monkeypatch, kernel, stage):
    monkeypatch.setenv("TPCD_STRICT_CORRUPT", kernel)
    report = tpcd_strict("selftest", "--backend", "cuda", "--short", status=1).stdout.decode()
    assert report.startswith("FAILED  strict")
    assert f"stage {stage} differs first" in report


def test_auto_takes_a_device_that_agrees(tpcd_strict):
    done = tpcd_strict.reco(empty_frame(), "--backend", "auto")
    assert re.search(r"tracks in \S+ s on the strict test device", done.stderr)


def test_auto_warns_of_a_device_that_disagrees(tpcd_strict, frame, first_results, monkeypatch):
    monkeypatch.setenv("TPCD_STRICT_CORRUPT", "publish_tracks")
    done = tpcd_strict.reco(frame, "--backend", "auto")
    assert re.search(r"warning: using the CPU: .* failed the self-test: .*stage fit", done.stderr)
    assert done.stdout == first_results


@pytest.mark.usefixtures("_no_gpu")
def test_the_real_program_runs_with_no_gpu(tpcd, frame, first_results):
    cause = "(no NVIDIA driver|shows no GPU|without CUDA|CUDA cannot start)"
    done = tpcd.reco(frame, "--backend", "auto")
    assert re.search(f"using the CPU: .*{cause}", done.stderr)
    assert done.stdout == first_results
    assert re.search(cause, tpcd.reco(frame, "--backend", "cuda", status=1).stderr)
    assert b"absent  cuda" in tpcd("selftest", "--backend", "cuda", status=1).stdout
    assert b"strict test device" not in tpcd.path.read_bytes()


@pytest.mark.usefixtures("_no_gpu")
def test_gpu_check_fails_with_no_gpu(tpcd):
    done = GPU_CHECK("--program", tpcd.path, status=1)
    assert done.stdout.startswith(b"FAILED  device")
    assert "cannot use a GPU" in done.stderr
    assert "unknown argument" in GPU_CHECK("--fast", status=2).stderr


def test_a_bundle_runs_every_step_of_gpu_check(tpcd_strict, tmp_path):
    bundle = tmp_path / "a bundle"
    GPU_CHECK("--program", tpcd_strict.path, "--bundle", bundle)
    needs = subprocess.run(
        ["ldd", bundle / "tpcd"],
        env={**os.environ, "LD_LIBRARY_PATH": str(bundle / "lib")},
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    ).stdout
    assert all(f"{bundle}/lib/{name}" in needs for name in ["libzmq", "libuv"])

    # Each of the sanitizer's three outcomes.
    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text(
        "#!/bin/sh\n"
        'case $2 in memcheck) exit 0 ;; racecheck) echo "a hazard" ;;\n'
        '*) echo "Error: Device not supported" ;; esac; exit 1\n'
    )
    sanitizer.chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    report = Program(bundle / "gpu-check")("--small", env=environment, status=1).stdout.decode()
    passed = "device selftest same-bytes live-run throughput kernel-times memcheck".split()
    assert re.findall(r"^(\w+) +(\S+) \(", report, re.MULTILINE) == [
        *(("ok", step) for step in passed),
        ("skipped", "synccheck"),
        ("FAILED", "racecheck"),
    ]
    assert "a hazard" in report
    assert "strict test device (no GPU)" in report
