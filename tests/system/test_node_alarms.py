"""Metrics, health, alerts and logs, and the faults that raise the alarms."""

import itertools
import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest

from harness import ANY_PORT, PATIENCE_S, ROOT, receive_bytes, wait_for
from messages import SECTORS, bulky_frame, column, empty_frame, of_type, split, unpack

RULES = ROOT / "deploy" / "alerts.yml"
HTTP = ["--http", "0"]
ON_STRICT = ["--backend", "cuda", *HTTP]


def samples(node):
    lines = node.get("/metrics")[1].splitlines()
    return dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def assert_alarm(node, name, reason, alert):
    """Health gives the reason, and the rules fire this one alert on the node's own metrics."""
    wait_for(lambda: name in node.stats()["alarms"])
    status, body = node.get("/health")
    assert (status, json.loads(body)["healthy"]) == (503, False)
    assert reason in json.loads(body)["alarms"][name]
    series = [{"series": key, "values": f"{float(v):f}+0x5"} for key, v in samples(node).items()]
    firing = 'count by (alertname) (ALERTS{alertstate="firing", alertname!="TpcdOverBudget"})'
    expected = [{"labels": f'{{alertname="{alert}"}}', "value": 1}]
    check = {"expr": firing, "eval_time": "3m", "exp_samples": expected}
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    path = node.log_path.with_suffix(".json")
    path.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", path)


@pytest.fixture(scope="module")
def short_frames(tpcd):
    """And their results. The strict back end's time grows with a frame's length."""
    collision = ["--rate", 0, "--dndeta", 30, "--bins", 96, "--set=detector.drift_length=35"]
    messages = unpack(tpcd("sim", *collision, "--noise", 0.7, "--frames", 4, "-o", "-").stdout)
    results = split(tpcd.reco(messages).stdout)
    assert all(unpack(m)[0]["count"] > 0 for m in results)
    return messages, results


def test_metrics_are_valid_and_agree_with_the_stats(start_node, all_digits):
    node = start_node(*HTTP)
    promtool("check", "metrics", input=node.get("/metrics")[1])
    node.send(all_digits)
    stats = node.wait_for(frames_published=3)
    text = node.get("/metrics")[1]
    promtool("check", "metrics", input=text)
    promtool("check", "rules", RULES)
    values = samples(node)
    assert float(values["tpcd_tracks_total"]) == stats["tracks"] > 0
    assert float(values['tpcd_sector_occupancy{sector="2"}']) == stats["sector_occupancy"][2]
    assert node.get("/health") == (200, '{"alarms":{},"healthy":true}\n')
    assert (node.get("/other")[0], node.get("/health", "POST")[0]) == (404, 405)

    dashboard = json.loads((ROOT / "deploy" / "dashboard.json").read_text())
    used = set(re.findall(r"tpcd_\w+", f"{dashboard} {RULES.read_text()}"))
    assert used - {"tpcd_measured_drift_velocity"} <= set(re.findall(r"# TYPE (\w+)", text))
    for alarm in re.findall(r'tpcd_alarm\{name="(\w+)"', text):
        assert f'name="{alarm}"' in RULES.read_text()
        assert f"| `{alarm}` |" in (ROOT / "docs" / "operations.md").read_text()


@pytest.mark.parametrize(
    "sent",
    [
        pytest.param(b"", id="idle"),
        pytest.param(b"GET /health HTTP/1.1\r\nAccept: ", id="unfinished"),
        pytest.param(b"GET /metrics HTTP/1.1\r\nHost: node\r\n\r\n" * 20, id="not reading"),
    ],
)
def test_slow_clients_make_way_for_new_ones(start_node, sent):
    node = start_node(*HTTP)
    with ExitStack() as open_sockets:
        for _ in range(300):
            newest = open_sockets.enter_context(socket.socket())
            newest.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
            newest.connect(node.http_address())
            newest.sendall(sent)
        assert node.get("/health")[0] == 200
    # A whole request's reply may fit the kernel's buffer, and then it holds no connection.
    assert sent.endswith(b"\n") or "the oldest HTTP connection is closed" in node.log()


def test_stats_give_each_sectors_load_and_the_collision_rate(start_node, all_digits, expected):
    node = start_node()
    node.send(all_digits)
    stats = node.wait_for(frames_done=3)
    tracks = of_type(unpack(expected), "tracks")
    conditions = tracks[0]["conditions"]
    cells = 560 * sum(memoryview(conditions["pads"]).cast("H"))
    latest = [len(m["data"]) / 8 / cells for m in all_digits[-SECTORS:]]
    assert stats["sector_occupancy"] == pytest.approx(latest)
    assert stats["sector_noisy_pads"] == [0] * SECTORS
    assert 0 <= min(stats["sector_silence_seconds"]) < stats["uptime_seconds"]
    inside = sum(0 <= time < 560 for m in tracks for time in column(m, "collision_time"))
    assert inside > 0
    assert stats["collision_rate_hz"] == pytest.approx(inside / (3 * 560e-6 * conditions["bin"]))
    latency = list(stats["latency_seconds"].values())
    assert 0 < latency[0] <= latency[1] <= latency[2] <= latency[3] < stats["uptime_seconds"]


def test_a_drift_velocity_that_is_set_wrong_shows_in_the_measured_one(tpcd, start_node):
    node = start_node("--set=drift.velocity=2.6058")
    collisions = ["--rate", 0, "--dndeta", 120, "--noise", 0.7, "--bins", 560, "--frames", 3]
    tpcd("sim", *collisions, "--to", node.input)
    assert node.wait_for(frames_done=3)["measured_drift_velocity"] == pytest.approx(2.58, rel=3e-3)


def test_a_silent_sector_raises_its_alarm(start_node):
    node = start_node(*HTTP, open_frames=1)
    for number in range(4):
        node.send(m for m in empty_frame(number) if m["sector"] != 17)
    assert_alarm(node, "silent_sector", "sectors 17", "TpcdSilentSector")
    assert node.stats()["sector_silence_seconds"][17] is None


def test_input_that_ends_raises_its_alarm_until_more_comes(start_node):
    node = start_node(*HTTP, input_timeout=0.3)
    node.send([b"no input"])
    assert node.wait_for(messages_rejected=1, uptime_seconds=0.6)["alarms"] == {}
    node.send(empty_frame())
    assert_alarm(node, "no_input", "no usable input", "TpcdNoInput")
    wait_for(lambda: "alarm no_input:" in node.log())
    numbers = itertools.count(1)
    wait_for(lambda: node.send(empty_frame(next(numbers))) or "no_input is over" in node.log())


def test_senders_that_are_held_back_are_not_missed(start_node):
    node = start_node(input_timeout=0.1, lossless=True, queue_frames=1)
    node.send(empty_frame())
    paused = node.wait_for(frames_done=1, paused_seconds=0.4)
    assert (paused["input_paused"], list(paused["alarms"])) == (True, ["archiver_away"])
    receive_bytes(node.subscribe(), 2)


def test_a_dropped_frame_raises_its_alarm(start_node):
    node = start_node(*HTTP, memory=96)
    node.send(bulky_frame(0, 120 << 20))
    assert_alarm(node, "frames_dropped", "1 dropped", "TpcdFramesDropped")


def test_a_stopped_recording_raises_its_alarm(start_node, tmp_path):
    folder = tmp_path / os.fsdecode(b'a "folder"\xff')
    node = start_node(*HTTP, f"--set=record.folder={folder}")
    shutil.rmtree(folder)
    folder.touch()
    node.send(empty_frame())
    assert_alarm(node, "recording_stopped", "Not a directory", "TpcdRecordingStopped")


def test_stalled_reconstruction_raises_its_alarm_until_it_moves(
    tpcd_strict, start_node, short_frames, monkeypatch
):
    monkeypatch.setenv("TPCD_STRICT_STALL", "fit_lists")
    node = start_node(*ON_STRICT, program=tpcd_strict, stall_timeout=0.2, gpu_timeout=3600)
    node.send(short_frames[0][:SECTORS])
    assert_alarm(node, "stalled", "with 1 in hand", "TpcdStalled")
    node.send(short_frames[0][SECTORS : 2 * SECTORS])
    assert node.wait_for(frames_done=2)["alarms"] == {}


@pytest.mark.parametrize(
    ("fault", "frames", "timeout", "reason"),
    [("FAIL", 3, 3600, "an injected fault"), ("STALL", 1, 1, "a stream is stuck")],
)
def test_a_gpu_fault_costs_no_frame(
    tpcd_strict, start_node, short_frames, monkeypatch, fault, frames, timeout, reason
):
    messages, results = short_frames
    monkeypatch.setenv(f"TPCD_STRICT_{fault}", "fit_lists")
    node = start_node(*ON_STRICT, program=tpcd_strict, gpu_timeout=timeout)
    node.may_fall_back = True
    subscriber = node.subscribe()
    node.send(messages[: frames * SECTORS])
    assert receive_bytes(subscriber, 2 * frames) == results[: 2 * frames]
    assert_alarm(node, "gpu_fallback", reason, "TpcdGpuFallback")
    node.send(messages[frames * SECTORS :])
    assert receive_bytes(subscriber, 8 - 2 * frames) == results[2 * frames :]
    stats = node.stats()
    assert (stats["backend"], stats["frames_done"]) == ("cpu", 4)
    assert 1 <= stats["frames_rerun"] <= frames


def test_frames_too_large_for_the_gpu_run_on_the_cpu(tpcd, tpcd_strict, start_node, monkeypatch):
    room = 2 << 20
    monkeypatch.setenv("TPCD_STRICT_ROOM", str(room))
    node = start_node(*ON_STRICT, program=tpcd_strict)
    subscriber = node.subscribe()

    def large(number):
        return [{**m, "data": bytes(room // 16)} for m in empty_frame(number)]

    node.send(large(0))
    assert receive_bytes(subscriber, 2) == split(tpcd.reco(large(0)).stdout)
    stats = node.wait_for(frames_rerun=1)
    assert (stats["backend"], stats["alarms"]) == ("strict", {})

    node.send(large(1) + large(2))
    assert_alarm(node, "gpu_fallback", "no room", "TpcdGpuFallback")
    node.send(empty_frame(3))
    assert node.wait_for(frames_done=4)["alarms"] == {}


def test_a_gpu_that_is_named_and_absent_raises_its_alarm(start_node, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    assert start_node("--backend", "cpu").stats()["alarms"] == {}
    node = start_node("--backend", "auto", *HTTP)
    assert_alarm(node, "gpu_missing", "CUDA_VISIBLE_DEVICES names a GPU", "TpcdGpuMissing")


def test_a_gpu_that_fails_the_self_test_raises_its_alarm(tpcd_strict, start_node, monkeypatch):
    monkeypatch.setenv("TPCD_STRICT_FAIL", "write_clusters")
    node = start_node("--backend", "auto", *HTTP, program=tpcd_strict)
    node.may_fall_back = True
    assert_alarm(node, "gpu_missing", "failed the self-test", "TpcdGpuMissing")


def test_reco_on_a_gpu_that_was_asked_for_reports_its_fault(tpcd_strict, monkeypatch, short_frames):
    monkeypatch.setenv("TPCD_STRICT_FAIL", "write_clusters")
    done = tpcd_strict.reco(short_frames[0][:SECTORS], "--backend", "cuda", status=1)
    assert "an injected fault" in unpack(done.stdout)[0]["reason"]


def test_json_logs_keep_a_senders_text_as_text(start_node):
    node = start_node("--log-format", "json")
    node.send([{**empty_frame()[0], "encoding": 'a"\n\\'}])
    node.wait_for(messages_rejected=1)
    ready, refusal = map(json.loads, node.log().splitlines())
    assert (ready["level"], refusal["level"]) == ("info", "warning")
    assert refusal["message"].endswith('"a"\n\\"')
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}\.\d{6}Z", refusal["time"])


def test_systemd_hears_of_readiness_and_life_and_gets_priorities(tpcd, spawn, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(PATIENCE_S)
        with (tmp_path / "journal").open("w") as journal:
            stream = os.fstat(journal.fileno())
            environment = {
                **os.environ,
                "NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode(),
                "JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}",
            }
            ports = [f"--{name}={ANY_PORT}" for name in ["input", "output", "stats"]]
            command = tpcd.command("serve", *ports, "--backend=cpu")
            process = spawn(command, env=environment, stderr=journal)
        assert [manager.recv(64) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
        process.terminate()
        wait_for(lambda: manager.recv(64) == b"STOPPING=1")
        assert process.wait(PATIENCE_S) == 0
    assert (tmp_path / "journal").read_text().startswith("<6>ready: ")
