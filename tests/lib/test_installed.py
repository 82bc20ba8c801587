"""A C program outside the checkout, built against the installed library."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import msgpack
import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("TPCD_BUILD_DIR", HERE.parents[1] / "build"))
BINS = 560
FIELD = "field.bz=4"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def messages(path):
    with path.open("rb") as file:
        return list(msgpack.Unpacker(file))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """Installed in one place and then moved, since nothing in it may name its prefix."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD / "lib", "--prefix", folder / "first")
    (found,) = (folder / "first").rename(folder / "prefix").rglob("libtpcd.so")
    return found


def prefix_of(library):
    return next(folder for folder in library.parents if folder.name == "prefix")


def build_with_cmake(library, folder):
    run("cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix_of(library)}")
    run("cmake", "--build", folder / "build")
    return folder / "build" / "consumer"


def build_with_pkg_config(library, folder):
    paths = os.environ | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "tpcd", env=paths).split()
    flags += [f"-Wl,-rpath,{library.parent}", *os.environ.get("CFLAGS", "").split()]
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    run(os.environ.get("CC", "cc"), *strict, "consumer.c", *flags, "-o", "consumer", cwd=folder)
    return folder / "consumer"


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    """A file of digits, and what `tpcd reco` makes of it."""
    digits = tmp_path_factory.mktemp("frame") / "digits.tpc"
    results = digits.with_name("results.tpc")
    collision = ["--rate", 0, "--dndeta", 25, "--noise", 0.7, "--bins", BINS]
    run(BUILD / "tpcd", "sim", *collision, "--set", FIELD, "-o", digits)
    run(BUILD / "tpcd", "reco", digits, "--backend", "cpu", "--set", FIELD, "-o", results)
    return digits, results


@pytest.mark.parametrize("build", [build_with_cmake, build_with_pkg_config])
def test_a_program_gets_the_bytes_of_recos_columns(build, library, frame, tmp_path):
    digits, results = frame
    program = build(library, shutil.copytree(HERE / "consumer", tmp_path / "source"))
    for message in messages(digits):
        (tmp_path / str(message["sector"])).write_bytes(message["data"])
    run(program, BINS, FIELD, cwd=tmp_path)

    for message in messages(results):
        assert message["count"] > 20
        theirs = {key: value for key, value in message.items() if isinstance(value, bytes)}
        ours = {p.suffix[1:]: p.read_bytes() for p in tmp_path.glob(message["type"] + ".*")}
        assert ours.pop("given_list", b"") == b""
        assert ours == theirs
    assert (tmp_path / "results.tpc").read_bytes() == results.read_bytes()


def test_it_exports_its_one_header_and_needs_no_sockets(library):
    (header,) = prefix_of(library).rglob("*.h")
    declared = re.findall(r"^TPCD_API [^(]*?(\w+)\(", header.read_text(), re.MULTILINE)
    exported = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", library).split()
    assert sorted(exported) == sorted(declared)
    manual = (HERE.parents[1] / "docs" / "library.md").read_text()
    assert [name for name in declared if name not in manual] == []
    dynamic = run("readelf", "--dynamic", library)
    assert "[libtpcd.so.1]" in dynamic
    assert not re.search("libuv|libzmq", dynamic)
    assert not re.search(r"\b(uv|zmq)_", run("nm", library))
