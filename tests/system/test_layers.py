"""The check that holds the sources to the layers of docs/architecture.md."""

import subprocess
import sys

import pytest

from harness import ROOT

TABLE = "| `core/base/` | low |\n| `core/track/` | high |\n"
SOUND = {"core/base/a.h": "#include <sys/stat.h>\n", "core/track/b.h": '#include "core/base/a.h"\n'}


def check(root):
    command = [sys.executable, ROOT / ".ci" / "layers", root]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_sources_keep_to_their_layers():
    assert check(ROOT).stderr == ""


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({}, ""),
        ({"core/base/c.c": '#include "core/track/b.h"\n'}, "includes core/track/b.h"),
        ({"core/base/c.c": '#include "../track/b.h"\n'}, "includes ../track/b.h"),
        ({"core/loose.c": ""}, "not in the table"),
    ],
)
def test_an_include_that_points_upward_is_refused(tmp_path, files, fault):
    for name, text in {"docs/architecture.md": TABLE, **SOUND, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = check(tmp_path)
    assert (done.returncode, fault in done.stderr) == (bool(fault), True)
