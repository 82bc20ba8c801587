"""Every fuzz target as a seeded property test. scripts/fuzz runs them under libFuzzer."""

import subprocess
import sys

import pytest

from harness import ROOT, Program

RUNS = 300


@pytest.mark.parametrize("source", sorted(ROOT.glob("tests/**/fuzz_*.c")), ids=lambda p: p.stem)
def test_a_target_holds_on_damaged_seeds(tpcd, tmp_path, source):
    seeds = source.with_name(f"{source.stem}_seeds.py")
    if seeds.exists():
        subprocess.run([sys.executable, "-B", seeds, tmp_path, tpcd.path], check=True)
        assert any(tmp_path.iterdir())
    target = Program(tpcd.path.parent / "tests" / "fuzz" / source.stem)
    target(RUNS, *sorted(tmp_path.iterdir()))
