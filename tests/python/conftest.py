import pytest

pytest.register_assert_rewrite("support")

from support import program  # noqa: E402

# isort: split
import tpcd  # noqa: E402


@pytest.fixture(scope="session")
def digits_file(tmp_path_factory):
    """Three frames with truth, each of one small collision."""
    path = tmp_path_factory.mktemp("frames") / "digits.tpc"
    collision = ["--rate", 0, "--dndeta", 25, "--noise", 0.7, "--bins", 560]
    program("sim", *collision, "--frames", 3, "--truth", "-o", path)
    return path


@pytest.fixture(scope="session")
def results_file(digits_file):
    path = digits_file.with_name("results.tpc")
    program("reco", digits_file, "-o", path, "--backend", "cpu")
    return path


@pytest.fixture(scope="session")
def parts_file(digits_file):
    """The same results, in many parts."""
    path = digits_file.with_name("parts.tpc")
    program("reco", digits_file, "-o", path, "--backend", "cpu", "--set", "node.part_bytes=16384")
    return path


@pytest.fixture
def inputs(digits_file):
    return list(tpcd.read(digits_file))


@pytest.fixture
def results(results_file):
    frames = list(tpcd.read(results_file))
    assert [len(frame.tracks) > 20 for frame in frames] == [True] * 3
    return frames
