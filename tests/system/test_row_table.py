"""The pad rows as a CSV file."""

import numpy as np
import pytest

from harness import keys_of
from messages import empty_frame, unpack

COLUMNS = ["row_x", "row_pitch", "pad_width", "pad_length"]
TABLE = "row,x,pitch,pad_width,pads\n0,90,1,0.4,60\n1,91,1,0.4,62\n2,93,2,0.6,40\n"


def rows_of(tpcd, *arguments):
    stated = unpack(tpcd.reco(empty_frame()[:1], *arguments).stdout)[0]["conditions"]
    rows = {name: np.frombuffer(stated[name], "<f4") for name in COLUMNS}
    return rows | {"pads": np.frombuffer(stated["pads"], "<u2")}


@pytest.mark.parametrize("preset", ["alice", "star", "sphenix", "mpd"])
def test_an_engineers_table_gives_the_presets_rows(tpcd, tmp_path, preset):
    """In mm, from the outside, counted from 1, and without the pitch."""
    chosen = f"--set=detector.preset={preset}"
    true = rows_of(tpcd, chosen)
    lines = [
        f"{i + 1};{10 * x:.2f};{10 * length:.3f};{10 * width:.2f};{pads};gold".replace(".", ",")
        for i, (x, _, width, length, pads) in enumerate(zip(*true.values(), strict=True))
    ]
    header = "Pad plane\n\nRow;Radius (mm);Pad length (mm);Pad width (mm);Pads;Finish\n"
    (tmp_path / "rows.csv").write_text(header + "\n".join(reversed(lines)))
    (tmp_path / "own.ini").write_text("[detector]\nrows = rows.csv")
    read = rows_of(tpcd, chosen, "--config", tmp_path / "own.ini")
    for name, values in true.items():
        assert read[name] == pytest.approx(values, abs=1e-3), name
    assert np.array_equal(np.diff(read["row_pitch"]) != 0, np.diff(true["row_pitch"]) != 0)


def test_a_table_is_printed_as_regions_and_scales_the_defaults(tpcd, tmp_path):
    (tmp_path / "rows.csv").write_text(TABLE)
    table = f"--set=detector.rows={tmp_path / 'rows.csv'}"
    typed = ["--set=detector.regions=2 90 1 0.4, 1 93 2 0.6", "--set=detector.pads=60 62 40"]
    assert tpcd("config", table).stdout == tpcd("config", *typed).stdout
    replaced = tpcd("config", "--config", "-", table, input=tpcd("config").stdout)
    assert keys_of(replaced.stdout)["detector.pads"] == "60x1 62x1 40x1"
    assert "detector.regions is set too" in tpcd("config", table, *typed, status=2).stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE.replace("2,93", "3,93"), "rows.csv:4: row 3 follows row 1"),
        (TABLE.replace("93", "91"), "rows.csv:4: a second row at 91 cm"),
        (TABLE.replace("0.6,40", "0.6,5000"), "rows.csv:4: pads is 5000, outside"),
        (TABLE.replace("91,1,", "91,,"), 'rows.csv:3: pitch is ""'),
        (TABLE.replace(",x,", ",y,"), "neither x nor radius"),
        (TABLE.replace("pad_width", "width"), "columns pad_width,pads; it lacks pad_width"),
        ("x,pad_width,pads\n", "has 0 rows"),
        ("x,pad_width,pads\n" + "90,0.4,60\n" * 257, "has 257 rows"),
        ("x,pad_width,pads\n90,0.4,60\n", "needs a pitch or a pad_length"),
        ("x,pitch,pad_length,pad_width,pads\n90,1,2,0.4,60\n", "the pad length is 2"),
    ],
    ids=range(10),
)
def test_a_faulty_table_is_refused(tpcd, tmp_path, text, cause):
    (tmp_path / "rows.csv").write_text(text)
    done = tpcd("config", f"--set=detector.rows={tmp_path / 'rows.csv'}", status=2)
    assert cause in done.stderr
