"""The install steps of docs/python.md give all that the page's examples need.

With TPCD_TEST_GIT_INSTALL=1 the steps and the first example really run, in a fresh clone.
"""

import os
import re
import sys
import tomllib

import pytest

import examples
from support import ROOT, run

PAGE = (ROOT / "docs" / "python.md").read_text()
STEPS = next(examples.FENCED.finditer(PAGE))["code"]
DISTRIBUTIONS = {"zmq": "pyzmq"}  # where a module's name differs


def test_the_steps_install_every_import():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (extras,) = re.findall(r"^pip install '\.\[(.*?)\]'", STEPS, re.MULTILINE)
    needs = [need for e in extras.split(",") for need in project["optional-dependencies"][e]]
    installed = {"tpcd"} | {re.match(r"\w+", need)[0] for need in needs + project["dependencies"]}
    pages = PAGE + (ROOT / "docs" / "analysis.md").read_text()
    code = "".join(block.code for block in examples.blocks(pages) if block.language == "python")
    imported = set(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE))
    assert "matplotlib" in imported
    assert {DISTRIBUTIONS.get(m, m) for m in imported - sys.stdlib_module_names} <= installed


@pytest.mark.skipif("TPCD_TEST_GIT_INSTALL" not in os.environ, reason="slow; see the file's top")
def test_the_first_example_runs_after_them(tmp_path):
    simulate, plot = examples.blocks(PAGE)[:2]
    clone = tmp_path / "tpcd"
    run("git", "clone", "--quiet", ROOT, clone)
    (clone / "plot.py").write_text(plot.code)
    clean = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "TPCD_LIBRARY")}
    script = f"{STEPS}\n{simulate.code}\npython plot.py"
    run(*examples.SHELL, script, cwd=clone, env=clean | {"PATH": os.defpath})
    assert (clone / "tracks.png").stat().st_size > 10000
