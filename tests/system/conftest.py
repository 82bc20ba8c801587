"""Fixtures for tests of the built program. TPCD_BUILD_DIR names its folder; ctest sets that."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

pytest.register_assert_rewrite("harness")

from harness import ANY_PORT, ROOT, SMALL_COLLISIONS, Node, Program, Sockets  # noqa: E402
from messages import unpack  # noqa: E402

BUILD = Path(os.environ.get("TPCD_BUILD_DIR", ROOT / "build")).resolve()

# The sanitizers exit with 1 by default, which a test of a refusal would take for success.
for variable in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
    os.environ[variable] = os.environ.get(variable, "") + ":exitcode=99"
# What ASan holds back of freed memory counts against a node's budget.
os.environ["ASAN_OPTIONS"] += ":quarantine_size_mb=16"


@pytest.fixture(scope="session")
def tpcd():
    return Program(BUILD / "tpcd")


@pytest.fixture(scope="session")
def tpcd_strict():
    """The program whose `--backend cuda` is the strict back end."""
    return Program(BUILD / "tpcd-strict")


@pytest.fixture(scope="session")
def digits_file(tpcd, tmp_path_factory):
    """Three frames, each of one small collision."""
    path = tmp_path_factory.mktemp("frames") / "digits.tpc"
    tpcd("sim", *SMALL_COLLISIONS, "-o", path)
    return path


@pytest.fixture(scope="session")
def all_digits(digits_file):
    return unpack(digits_file.read_bytes())


@pytest.fixture(scope="session")
def frame(all_digits):
    """The messages of the first frame."""
    return [m for m in all_digits if m["frame"] == 0]


@pytest.fixture(scope="session")
def results_file(tpcd, digits_file):
    """What one thread with one lane makes of `digits_file`."""
    path = digits_file.with_name("results.tpc")
    tpcd("reco", digits_file, "-o", path, "--backend", "cpu", "--threads", 1, "--lanes", 1)
    return path


@pytest.fixture(scope="session")
def expected(results_file):
    data = results_file.read_bytes()
    assert all(m["count"] > 20 for m in unpack(data)), "equal bytes must not mean equally empty"
    return data


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def sockets():
    made = Sockets()
    yield made
    made.close()


@pytest.fixture
def spawn():
    """Starts processes that do not outlive the test."""
    processes = []

    def start(command, **options):
        processes.append(subprocess.Popen(command, **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def start_node(tpcd, spawn, sockets, tmp_path):
    """Starts nodes, and expects each to stop cleanly at the end."""
    nodes = []

    def start(*arguments, program=tpcd, process=None, **node_keys):
        urls = ["--input", ANY_PORT, "--output", ANY_PORT, "--stats", ANY_PORT]
        # So that a slow machine closes no frame early, and gives nothing up.
        node_keys.setdefault("frame_timeout", 3600)
        node_keys.setdefault("gpu_timeout", 3600)
        node_keys.setdefault("stall_timeout", 3600)
        node_keys.setdefault("input_timeout", 3600)
        node_keys.setdefault("status_interval", 0)  # so that a subscriber gets only results
        keys = [f"--set=node.{key}={value}" for key, value in node_keys.items()]
        command = program.command("serve", *urls, "--backend", "cpu", *keys, *arguments)
        log_path = tmp_path / f"node{len(nodes)}.log"
        with log_path.open("w") as log:
            nodes.append(Node(spawn(command, stderr=log, **(process or {})), log_path, sockets))
        return nodes[-1]

    yield start
    for node in nodes:
        node.stop()
        # Or a fault of the strict back end would pass unseen, with the CPU's bytes.
        assert node.may_fall_back or "going over to the CPU" not in node.log()


@pytest.fixture(scope="session")
def decays(tpcd, tmp_path_factory):
    """The digits with truth, and the result, of a collision with kinks and V0s."""
    digits = tmp_path_factory.mktemp("decays") / "digits.tpc"
    collision = ["--rate", 0, "--bins", 540, "--dndeta", 250, "--noise", 0]
    tpcd("sim", *collision, "--decays", "--v0s", "--conversions", "--truth", "-o", digits)
    tpcd("reco", digits, "-o", digits.with_name("results.tpc"), "--backend", "cpu")
    return digits, digits.with_name("results.tpc")
