"""Runs the built program, and talks to nodes on loopback ports that they pick themselves."""

import configparser
import http.client
import re
import signal
import subprocess
import time
from pathlib import Path

import msgpack
import zmq

from messages import pack

ROOT = Path(__file__).resolve().parents[2]
ANY_PORT = "tcp://127.0.0.1:*"
SMALL_COLLISIONS = ["--rate", 0, "--dndeta", 25, "--noise", 0.7, "--bins", 560, "--frames", 3]
PATIENCE_S = 120  # only a test that has failed waits this long


def wait_for(condition):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return value


def keys_of(ini):
    """The values in an INI file's bytes, by their full keys."""
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(ini.decode())
    return {f"{s}.{key}": value for s in parser.sections() for key, value in parser[s].items()}


def manual():
    return "".join(path.read_text() for path in sorted((ROOT / "docs").glob("*.md")))


class Program:
    def __init__(self, path):
        self.path = path

    def command(self, *arguments):
        return [str(self.path), *map(str, arguments)]

    def __call__(self, *arguments, status=0, **options):
        """Runs to the end and checks the exit status. `stdout` is bytes, and `stderr` text."""
        options.setdefault("stdout", subprocess.PIPE)
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            self.command(*arguments), stderr=subprocess.PIPE, timeout=PATIENCE_S, **options
        )
        done.stderr = done.stderr.decode()
        assert done.returncode == status, done.stderr
        return done

    def reco(self, messages, *arguments, status=0):
        """Reconstructs messages from a pipe to a pipe, on the CPU unless the arguments differ."""
        command = ["reco", "-", "-o", "-", "--backend", "cpu", *arguments]
        return self(*command, input=pack(messages), status=status)


class Sockets:
    """Makes sockets that give up in the end, and closes them all."""

    def __init__(self):
        self.context = zmq.Context()
        self.sockets = []

    def __call__(self, kind, url=None, bind=ANY_PORT, **options):
        socket = self.context.socket(kind)
        self.sockets.append(socket)
        socket.rcvtimeo = socket.sndtimeo = PATIENCE_S * 1000
        for name, value in options.items():
            setattr(socket, name, value)
        if url:
            socket.ipv6 = "[" in url
            socket.connect(url)
        else:
            socket.bind(bind)
        return socket

    def close(self):
        self.context.destroy(linger=0)


class Node:
    def __init__(self, process, log_path, sockets):
        self.process, self.log_path, self.sockets = process, log_path, sockets
        self.may_fall_back, self.exit_status = False, 0
        ready = wait_for(self._ready_line)
        self.input, self.output, self.stats_url = ready.groups()
        self.sender = sockets(zmq.PUSH, self.input)
        self.asker = sockets(zmq.REQ, self.stats_url)

    def _ready_line(self):
        assert self.process.poll() is None, self.log()
        return re.search(r"ready: input (\S+) output (\S+) stats (\S+) on", self.log())

    def log(self):
        return self.log_path.read_text()

    def send(self, messages):
        for message in messages:
            self.sender.send(pack([message]))

    def stats(self):
        self.asker.send(b"stats")
        stats = msgpack.unpackb(self.asker.recv())
        assert_accounted(stats)
        return stats

    def http_address(self):
        return "127.0.0.1", int(re.search(r"http://127\.0\.0\.1:(\d+)", self.log())[1])

    def get(self, path, method="GET"):
        connection = http.client.HTTPConnection(*self.http_address(), timeout=PATIENCE_S)
        connection.request(method, path)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()

    def wait_for(self, **least):
        """The first stats in which each named count has reached its value."""

        def reached():
            stats = self.stats()
            return all(stats[key] >= value for key, value in least.items()) and stats

        return wait_for(reached)

    def subscribe(self, topic="", **options):
        before = self.stats()["subscriptions"]
        socket = self.sockets(zmq.SUB, self.output, **options)
        socket.subscribe(topic)
        self.wait_for(subscriptions=before + 1)
        return socket

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        assert self.process.wait(PATIENCE_S) == self.exit_status, self.log()


def receive_bytes(subscriber, count):
    bodies = []
    for _ in range(count):
        topic, body = subscriber.recv_multipart()
        assert topic.decode() == msgpack.unpackb(body)["type"]
        bodies.append(body)
    return bodies


def receive(subscriber, count):
    return [msgpack.unpackb(body) for body in receive_bytes(subscriber, count)]


def assert_accounted(stats):
    """The sums that hold in every reply."""
    frames = ["done", "incomplete", "dropped", "open", "queued", "running", "held"]
    assert stats["frames_seen"] == sum(stats[f"frames_{state}"] for state in frames)
    messages = ["used", "held", "rejected", "ignored", "switched_off"]
    assert stats["messages_received"] == sum(stats[f"messages_{fate}"] for fate in messages)
    assert stats["frames_incomplete"] == sum(stats["incomplete_by_cause"].values())
    assert stats["frames_dropped"] == sum(stats["dropped_by_cause"].values())
    assert stats["messages_rejected"] == sum(stats["rejected_by_cause"].values())


def causes(stats, outcome):
    """Those that have been counted."""
    return {cause: count for cause, count in stats[f"{outcome}_by_cause"].items() if count}
