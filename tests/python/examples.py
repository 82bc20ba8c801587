"""Runs the examples of a Markdown page in the current folder: examples.py PAGE.

Each fenced `sh` or `python` block runs in a process of its own, in the page's order, and must end
with status 0. What a block leaves running is ended after the last. A comment on the line before a
fence changes that:

    <!-- example: skip, REASON -->    another test runs it, or it needs root, a GPU or a cluster
    <!-- example: save as NAME -->    the block, of any language, is written to that file

So that no example escapes, a block that is indented, or of an unknown language, is an error.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

BLOCK_S = 300  # only an example that has failed takes this long
SHELL = ["bash", "-euo", "pipefail", "-c"]
INTERPRETERS = {"sh": SHELL, "bash": SHELL, "python": [sys.executable, "-c"]}
SHOWN_ONLY = {"text", "ini", "json", "c", "cmake"}
INDENTED = re.compile(r"(?:\A|^(?: *|#.*)\n)(?P<code>(?: {4}|\t)[ \t]*\S)", re.MULTILINE)
FENCED = re.compile(
    r"^(?: *<!-- *example:(?P<marker>[^\n]*?)--> *\n)?"
    r" *(?P<fence>```+) *(?P<language>\w*)[^\n]*\n(?P<code>.*?)^ *(?P=fence) *$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Block:
    line: int
    language: str
    code: str
    save_as: str | None


def blocks(text):
    """Those that are run or saved."""
    prose = FENCED.sub(lambda match: "\n" * match[0].count("\n"), text)
    if indented := INDENTED.search(prose):
        line = prose.count("\n", 0, indented.start("code")) + 1
        raise ValueError(f"line {line}: an indented block needs a fence")
    found, markers = [], 0
    for match in FENCED.finditer(text):
        line = text.count("\n", 0, match.start("fence")) + 1
        marker = re.fullmatch(r" *(?:skip, (\S.*?)|save as ([\w.-]+)) *", match["marker"] or "")
        if match["marker"] is not None and not marker:
            raise ValueError(
                f"line {line}: the marker is neither `skip, REASON` nor `save as NAME`"
            )
        markers += marker is not None
        skipped, name = marker.groups() if marker else (None, None)
        if not name and match["language"] not in {*INTERPRETERS, *SHOWN_ONLY}:
            raise ValueError(f"line {line}: the fence needs a language: sh, python or text")
        if name or (match["language"] in INTERPRETERS and not skipped):
            found.append(Block(line, match["language"], textwrap.dedent(match["code"]), name))
    if markers != len(re.findall(r"^ *<!-- *example:", text, re.MULTILINE)):
        raise ValueError("a marker is not on the line before a fence")
    return found


def end_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run_page(page):
    with contextlib.ExitStack() as stack:
        for block in blocks(page.read_text()):
            if block.save_as:
                Path(block.save_as).write_text(block.code)
                continue
            command = [*INTERPRETERS[block.language], block.code]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
            stack.callback(end_group, process)
            try:
                status = process.wait(BLOCK_S)
            except subprocess.TimeoutExpired:
                sys.exit(f"{page}:{block.line}: the example did not end")
            if status != 0:
                sys.exit(f"{page}:{block.line}: the example ended with status {status}")


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
