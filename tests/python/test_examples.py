"""The examples of the README and docs/. examples.py says how a page marks its blocks."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import examples
from support import BUILD, ROOT, run

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
PAGES.remove("docs/analysis.md")  # test_install.py runs it, on the installed package
PORTS = (5550, 5551, 5552, 5560, 5561, 5562, 9550)  # all that an example uses


@pytest.fixture(scope="session")
def isolation():
    """A command prefix that gives a page a loopback of its own, for nodes on fixed ports."""
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && "$@"', "sh"]
    if shutil.which("unshare") and subprocess.run([*prefix, "true"]).returncode == 0:
        return prefix
    for port in PORTS:  # fails if a node of someone else's would get the examples' data
        socket.create_server(("127.0.0.1", port)).close()
    return []


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The environment of a user who has installed the program, the library and the package."""
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD / "lib", "--prefix", prefix)
    (library,) = prefix.rglob("libtpcd.so")
    return os.environ | {
        "PATH": f"{BUILD}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "CMAKE_PREFIX_PATH": str(prefix),
        "PKG_CONFIG_PATH": str(library.parent / "pkgconfig"),
        "LD_LIBRARY_PATH": str(library.parent),
        "MPLBACKEND": "Agg",
        "MPLCONFIGDIR": str(BUILD / "python-env" / "matplotlib"),
    }


@pytest.fixture
def run_page(isolation, installed, tmp_path):
    def run_in_fresh_folder(page):
        folder, log = tmp_path / "work", tmp_path / "log"
        shutil.copytree(ROOT / "config", folder / "config")
        with log.open("wb") as file:
            command = [*isolation, sys.executable, examples.__file__, page]
            done = subprocess.run(command, cwd=folder, env=installed, stdout=file, stderr=file)
        files = {path.name for path in folder.iterdir()}
        shutil.rmtree(folder)
        return done.returncode, log.read_text(errors="replace")[-4000:], files

    return run_in_fresh_folder


@pytest.mark.parametrize("page", os.environ.get("TPCD_PAGES", "").split() or PAGES)
def test_page(page, run_page):
    status, log, _ = run_page(ROOT / page)
    assert status == 0, log


def test_the_way_from_a_file_to_plots_is_under_twenty_lines():
    page = (ROOT / "docs" / "python.md").read_text()
    (plots,) = (block.code for block in examples.blocks(page) if "savefig" in block.code)
    assert len(plots.splitlines()) < 20


def test_blocks_are_run_saved_or_skipped_until_one_fails(run_page, tmp_path):
    parts = [
        "<!-- example: save as a.ini -->\n```ini\nx\n```",
        "```sh\ncp a.ini b\nsleep 999 &\n```",
        "<!-- example: skip, needs root -->\n```sh\ntouch skipped\n```",
        "- item\n  ```python\n  open('c', 'w')\n  ```",
        "```sh\nfalse | cat\ntouch late\n```",
    ]
    (tmp_path / "page.md").write_text("\n".join(parts))
    status, log, files = run_page(tmp_path / "page.md")
    assert (status, files) == (1, {"config", "a.ini", "b", "c"})
    assert "page.md:17: the example ended with status 1" in log
    for text in ("<!-- example: skip -->\n```sh\n```", "<!-- example: skip, why -->\n\n```sh\n```"):
        with pytest.raises(ValueError, match="marker"):
            examples.blocks(text)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("Run\n\n    tpcd sim\n", "line 3: an indented block"),
        ("```text\n\n    shown\n```\n## Title\n\ttpcd sim\n", "line 6: an indented block"),
        ("Run\n```\ntpcd sim\n```\n", "line 2: the fence needs a language"),
        ("```console\n$ tpcd sim\n```\n", "line 1: the fence needs a language"),
    ],
)
def test_no_example_escapes_by_its_form(text, error):
    with pytest.raises(ValueError, match=error):
        examples.blocks(text)
