"""A real node, on loopback ports that it picks itself."""

import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pytest
import zmq

import tpcd
from support import BUILD, PATIENCE_S, assert_equal_results, assert_equal_tables


@contextmanager
def running(*arguments, ready):
    """The process, and the addresses in its line that matches `ready`."""
    command = [BUILD / "tpcd", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield (
                process,
                next(filter(None, map(re.compile(ready).search, process.stderr))).groups(),
            )
        finally:
            process.kill()


def serving(*keys, host="127.0.0.1"):
    keys = ["node.frame_timeout=3600", "node.part_bytes=65536", *keys]
    command = ["serve", "--backend", "cpu", *(f"--set={key}" for key in keys)]
    command += [f"--{name}=tcp://{host}:*" for name in ("input", "output", "stats")]
    return running(*command, ready=r"input (\S+) output (\S+) stats (\S+)")


@pytest.fixture
def node():
    """Its input, output and stats."""
    with serving() as (_, urls):
        yield urls


@pytest.fixture
def pull():
    with zmq.Context() as context, context.socket(zmq.PULL) as made:
        made.rcvhwm, made.rcvtimeo, made.linger = 1, PATIENCE_S * 1000, 0
        yield made


def test_frames_go_in_and_results_come_out(node, inputs, results):
    input_url, output_url, stats_url = node
    with (
        tpcd.subscribe(output_url, timeout=PATIENCE_S) as everything,
        tpcd.subscribe([output_url], clusters=False, timeout=PATIENCE_S) as tracks_only,
    ):
        deadline = time.monotonic() + PATIENCE_S
        while tpcd.stats(stats_url, timeout=PATIENCE_S)["subscriptions"] < 6:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        tpcd.send([*inputs[:2], results[2]], input_url, timeout=PATIENCE_S)
        frames, slim = list(islice(everything, 3)), list(islice(tracks_only, 3))
    for whole, tracks, expected in zip(frames, slim, results, strict=True):
        assert_equal_results(whole, expected)
        assert_equal_tables(tracks.tracks, expected.tracks)
        assert "clusters" not in tracks
    stats = tpcd.stats(stats_url, timeout=PATIENCE_S)
    assert (stats["messages_rejected"], stats["messages_ignored"]) == (0, 0)


def test_an_absent_node_and_a_bad_address_are_named(inputs, tmp_path):
    nobody = f"ipc://{tmp_path}/s"
    with pytest.raises(TimeoutError, match="no node listened"):
        tpcd.send(inputs, nobody, timeout=0.05)
    with pytest.raises(TimeoutError, match="no node answered"):
        tpcd.stats(nobody, timeout=0.05)
    with tpcd.subscribe(nobody, timeout=0.05) as frames, pytest.raises(TimeoutError):
        next(frames)
    with pytest.raises(tpcd.Error, match="cannot connect to 'no-scheme'"):
        tpcd.subscribe("no-scheme")


@pytest.mark.parametrize("reads", [True, False])
@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_send_returns_only_once_it_is_read(pull, tmp_path, transport, reads):
    pull.bind("tcp://127.0.0.1:*" if transport == "tcp" else f"ipc://{tmp_path}/in")
    cells = np.arange(3600)  # which the kernel's buffers can hold
    digits = tpcd.Digits(sector=cells % 36, row=0, pad=0, time=cells // 36, charge=1, bins=100)
    frames = [tpcd.Frame(digits=digits)]
    with ThreadPoolExecutor() as thread:
        sending = thread.submit(tpcd.send, frames, pull.last_endpoint.decode(), timeout=PATIENCE_S)
        pull.recv()
        assert not wait([sending], 0.3).done
        if reads:
            assert all(pull.recv() for _ in range(35))
            sending.result()
        else:
            pull.close()
            assert isinstance(sending.exception(), tpcd.DeliveryError)


def test_kept_frames_reach_the_archive_by_another_node_with_keys(inputs, results, pull, tmp_path):
    for name in ("node", "client"):
        subprocess.run([BUILD / "tpcd", "keygen", tmp_path / name], check=True)
    secret = re.search(r"^secret (\S+)", (tmp_path / "node.key").read_text(), re.MULTILINE)[1]
    pull.curve_server, pull.curve_secretkey = True, secret.encode()
    pull.bind("tcp://127.0.0.1:*")
    servers = tmp_path / "servers.pub"
    publics = [(tmp_path / f"{name}.pub").read_text() for name in ("node", "node", "client")]
    servers.write_text("".join(publics))
    keys = {"key": tmp_path / "client.key", "server_key": servers, "timeout": PATIENCE_S}
    secured = [f"security.key={tmp_path}/node.key", f"security.allowed={tmp_path}/client.pub"]
    tail = ["-o", tmp_path / "archive.tpc", "--receipts", "tcp://127.0.0.1:*"]
    tail += ["--key", keys["key"], "--server-key", servers]
    with (
        ThreadPoolExecutor() as thread,
        serving("node.lossless=true", *secured) as (_, (input_url, output_url, stats_url)),
        running("tail", output_url, *tail, ready=r"receipts at (\S+)") as (_, (receipts,)),
    ):
        urls = [input_url, pull.last_endpoint.decode()]
        sending = thread.submit(tpcd.send, inputs, urls, archiver=receipts, **keys)
        pull.recv()
        pull.close()
        sending.result(PATIENCE_S)
        assert tpcd.stats(stats_url, **keys)["frames_done"] == len(inputs)
        with pytest.raises(tpcd.DeliveryError, match="does not fit"):
            tpcd.send(inputs, urls, archiver=receipts, keep=0.001, **{**keys, "timeout": 1})
    archived = sorted(tpcd.read(tmp_path / "archive.tpc"), key=lambda frame: frame.number)
    for frame, expected in zip(archived, results, strict=True):
        assert_equal_results(frame, expected)
    with pytest.raises(tpcd.Error, match="has no secret key"):
        tpcd.subscribe(key=servers, server_key=servers)


def test_an_ipv6_address_works():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    with serving(host="[::1]") as (_, urls):
        assert tpcd.stats(urls[2], timeout=PATIENCE_S)["frames_done"] == 0


def test_a_key_that_is_appended_to_a_remark_gets_a_warning(tmp_path):
    subprocess.run([BUILD / "tpcd", "keygen", tmp_path / "own"], check=True)
    line = (tmp_path / "own.pub").read_text()
    (tmp_path / "nodes.pub").write_text(f"# off: {line}{line.strip()} first{line}")
    keys = {"key": tmp_path / "own.key", "server_key": tmp_path / "nodes.pub"}
    with pytest.warns(UserWarning) as caught, pytest.raises(TimeoutError):
        tpcd.stats(f"ipc://{tmp_path}/unused", timeout=0.01, **keys)
    assert ["nodes.pub:2: a key in the remark" in str(w.message) for w in caught] == [True]


def test_key_files_are_read_as_by_the_commands(tmp_path):
    subprocess.run([BUILD / "tpcd", "keygen", tmp_path / "own"], check=True)
    (tmp_path / "own.key").write_text((tmp_path / "own.key").read_text(), "utf-16")
    (tmp_path / "nodes.pub").write_bytes(2 * (tmp_path / "own.pub").read_text().encode("utf-8-sig"))
    keys = {"key": tmp_path / "own.key", "server_key": tmp_path / "nodes.pub"}
    with pytest.raises(tpcd.Error, match="has 2 keys"):
        tpcd.subscribe(3 * [f"ipc://{tmp_path}/unused"], **keys)
    (tmp_path / "nodes.pub").write_text("# the first\npublic short\n")
    with pytest.raises(tpcd.Error, match="nodes.pub:2: the key is not 40 characters"):
        tpcd.subscribe(f"ipc://{tmp_path}/unused", **keys)
