"""Several inputs, and outputs that must not cost a file."""

import os
import resource

import pytest
import zmq

from harness import PATIENCE_S
from messages import SECTORS, digits, empty_frame, pack, split, unpack
from raw_pages import write_wiring

CPU = ["--backend", "cpu"]


def rotated(folder, messages, count):
    """Cut between any two messages, also within a frame."""
    folder.mkdir()
    paths = [folder / f"{i:04}.tpc" for i in range(count)]
    for i, path in enumerate(paths):
        path.write_bytes(
            pack(messages[len(messages) * i // count : len(messages) * (i + 1) // count])
        )
    return paths


def test_reco_reads_more_files_than_it_has_descriptors(tpcd, all_digits, expected, tmp_path):
    paths = rotated(tmp_path / "run", all_digits, 300)  # most are empty
    done = tpcd(
        *["reco", *paths[:100], "-", *paths[101:], "-o", "-", *CPU],
        input=paths[100].read_bytes(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert done.stdout == expected


def test_a_cut_file_is_named_and_the_next_is_still_read(tpcd, all_digits, expected, tmp_path):
    paths = rotated(tmp_path / "run", all_digits, 3)
    paths[1].write_bytes(paths[1].read_bytes() + b"\x81")
    done = tpcd("reco", *paths, "-o", "-", *CPU, status=1)
    assert f"{paths[1]}: byte {paths[1].stat().st_size - 1}: " in done.stderr
    assert done.stdout == expected
    done = tpcd("reco", *paths, tmp_path / "absent", "-o", "-", *CPU, status=1)
    assert "absent: No such file" in done.stderr
    assert done.stdout == b""


def test_replay_loops_over_several_files(tpcd, sockets, spawn, tmp_path):
    paths = rotated(tmp_path / "run", empty_frame(5) + empty_frame(6), 3)
    pull = sockets(zmq.PULL)
    replay = spawn(tpcd.command("replay", *paths, "--loop", 2, "--to", pull.last_endpoint.decode()))
    received = unpack(pack(pull.recv() for _ in range(4 * SECTORS)))
    assert received == [m for frame in range(5, 9) for m in empty_frame(frame)]
    assert replay.wait(PATIENCE_S) == 0


def test_qa_judges_several_files_as_one(tpcd, results_file, expected, tmp_path):
    ours, theirs = (rotated(tmp_path / str(n), split(expected), n) for n in (4, 2))
    whole = tpcd("qa", results_file, "--against", results_file, "--json").stdout
    assert tpcd("qa", *ours, *(f"--against={path}" for path in theirs), "--json").stdout == whole
    ours[2].write_bytes(b"text")
    assert f"{ours[2]}: byte 0" in tpcd("qa", *ours, status=1).stderr


def test_no_command_writes_over_a_file_that_it_reads(tpcd, digits_file, results_file, tmp_path):
    write_wiring(tmp_path)
    (tmp_path / "pads.csv").write_text("sector,row,pad,status\n3,10,35,dead\n")
    (tmp_path / "gain.csv").write_text("sector,row,pad,gain\n3,10,35,1.25\n")
    config = tmp_path / "node.ini"
    config.write_text("calibration.pads = pads.csv\nreadout.wiring = .\nsecurity.key = node.key\n")
    tpcd("keygen", tmp_path / "node")
    second = tmp_path / "second.tpc"
    second.write_bytes(results_file.read_bytes())
    settings = ["--config", config, f"--set=calibration.gain={tmp_path / 'gain.csv'}"]
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    links = {"pads.csv": os.symlink, "gain.csv": os.link, "TABLE-OROC3.txt": os.symlink}
    links |= {"node.ini": os.link, "node.key": os.symlink, "second.tpc": os.symlink}
    for name, link in links.items():
        link(tmp_path / name, tmp_path / f"to-{name}")
    for command in [
        ["reco", digits_file, second, *CPU, "-o"],
        ["pages", digits_file, second, "--format", 2, "-o"],
        ["qa", results_file, "--against", second, "--html"],
        ["view", second, "-o"],
        ["sim", "--bins", 10, "-o"],
    ]:
        for name in links.keys() - ({"second.tpc"} if command[0] == "sim" else set()):
            log = tpcd(*command, tmp_path / f"to-{name}", *settings, status=1).stderr
            assert "choose another output" in log
    environment = {**os.environ, "TPCD_SERVER_KEY": str(tmp_path / "node.pub")}
    for name in ["node.key", "node.pub", "second.tpc"]:
        command = ["tail", second, "--key", tmp_path / "node.key", "-o", tmp_path / name]
        assert "choose another output" in tpcd(*command, env=environment, status=1).stderr
    assert {path: path.read_bytes() for path in before} == before


def test_an_older_output_goes_only_for_a_frame_with_a_result(tpcd, tmp_path):
    write_wiring(tmp_path)
    command = ["pages", "-", "-o", "-", "--format", 4, f"--set=readout.wiring={tmp_path}"]
    frame = [digits(0, 0, [(1, 1, 1, 99)]), *empty_frame()[1:]]
    unwired = tpcd(*command, input=pack(frame)).stdout
    output = tmp_path / "out.tpc"
    output.write_bytes(b"earlier results")
    tpcd("reco", "-", "-o", output, *CPU, input=unwired, status=1)
    assert output.read_bytes() == b"earlier results"
    tpcd("reco", "-", "-o", output, *CPU, input=unwired + pack(empty_frame(1)), status=1)
    assert [m["type"] for m in unpack(output.read_bytes())] == ["dropped", "clusters", "tracks"]


@pytest.mark.parametrize("keys", [{}, {"encoding": "o2-zs"}])
def test_a_nil_data_is_empty_and_an_absent_one_is_refused(tpcd, keys):
    assert tpcd.reco(empty_frame(data=None, **keys)).stdout == tpcd.reco(empty_frame()).stdout
    absent = {key: value for key, value in digits(0).items() if key != "data"}
    assert "no `data` key" in tpcd.reco([absent], status=1).stderr


def test_the_columns_of_no_clusters_may_be_nil(tpcd):
    results = tpcd.reco(empty_frame()).stdout
    clusters = {k: None if v == b"" else v for k, v in unpack(results)[0].items()}
    assert tpcd.reco([clusters]).stdout == results
    assert "no `sector` key" in tpcd.reco([{**clusters, "count": 1}], status=1).stderr
