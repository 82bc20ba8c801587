"""The command line: python -m tpcd export, and python -m tpcd simulate."""

import argparse
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

from . import (
    Conditions,
    Error,
    Frame,
    Reconstructor,
    export,
    match,
    read,
    read_events,
    simulate,
    write,
)
from ._files import Source
from ._rows import ROWS_OF

PROGRAM = "python -m tpcd"
TABLES = tuple(ROWS_OF)
STDIN, STDOUT, STDERR = 0, 1, 2
EXIT_FAILED, EXIT_INTERRUPTED = 1, 130

# Those of tpcd.simulate: a name for the value, or None for a switch, and the help.
SIMULATOR_OPTIONS = {
    "rate": ("HZ", "events a second, which pile up (default 0: one in each frame)"),
    "bins": ("N", "a frame's length in time bins"),
    "run": ("N", "the run number (default 1)"),
    "trigger": (None, "give the digits their event's time, at --rate 0"),
    "pp_rate": ("HZ", "pile the simulator's own pp collisions on them"),
    "pbpb_rate": ("HZ", "or its Pb-Pb collisions"),
    "dndeta": ("N", "of those (default 0: minimum bias)"),
    "cosmics": ("HZ", "add so many cosmic muons a second"),
    "decays": (None, "let charged pions and kaons decay in flight"),
    "delta_electrons": (None, "follow electrons that are knocked on with over 100 keV"),
    "gain": ("N", "the mean gas gain (default: readout.gain)"),
    "noise": ("ADC", "the electronics' noise, RMS (default 1)"),
    "ion_tail": ("PART", "how much of the pulses' ion tail is left uncorrected, from 0 to 1"),
    "common_mode": ("PART", "the same for the undershoot that a chamber's pads share"),
}


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _add_export(commands: Any) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        "export",
        help="write results as Parquet or ROOT",
        description="Writes results as tables. Each FILE ends in .parquet or .root, and tables "
        "may share a ROOT file.",
        epilog=f"Example: {PROGRAM} export results.tpc --tracks all.root --clusters all.root",
    )
    command.set_defaults(act=_export)
    command.add_argument("input", nargs="+", metavar="IN.tpc", help="- is the standard input")
    for table in TABLES:
        command.add_argument(_flag(table), metavar="FILE", help=f"where the {table} go")
    command.add_argument(
        "--truth",
        action="append",
        default=[],
        metavar="FILE",
        help="the digits and their truth, to match with",
    )
    command.add_argument(
        "--config", metavar="FILE", help="the detector, for results that state no conditions"
    )
    return command


def _add_simulate(commands: Any) -> argparse.ArgumentParser:
    command: argparse.ArgumentParser = commands.add_parser(
        "simulate",
        help="make digits and truth of your own events",
        description="Simulates the events of HepMC files, or of tables in .csv, .npz, .parquet or "
        ".root with a row for each particle or deposit.",
        epilog=f"Example: {PROGRAM} simulate events.hepmc3 --rate 50e3 -o digits.tpc",
    )
    command.set_defaults(act=_simulate, truth=[])
    command.add_argument(
        "input", nargs="+", metavar="EVENTS", help="- is HepMC on the standard input"
    )
    command.add_argument(
        "-o", "--output", required=True, metavar="FILE", help="- is the standard output"
    )
    command.add_argument(
        "--deposits", action="store_true", help="the rows are steps of Geant4, in mm, MeV and ns"
    )
    for name, (value, text) in SIMULATOR_OPTIONS.items():
        if value:
            command.add_argument(_flag(name), type=float, metavar=value, help=text)
        else:
            command.add_argument(_flag(name), action="store_const", const=1, help=text)
    command.add_argument("--no-truth", action="store_true", help="write the digits alone")
    command.add_argument("--seed", type=int, default=1, metavar="N", help="(default 1)")
    command.add_argument(
        "--threads", type=int, default=0, metavar="N", help="(default: one for each CPU)"
    )
    command.add_argument("--config", metavar="FILE", help="the detector")
    return command


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=PROGRAM, description="Tools for an analysis with tpcd.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    exporting = _add_export(commands)
    for command in (exporting, _add_simulate(commands)):
        command.add_argument(
            "--set", type=_setting, action="append", metavar="KEY=VALUE", help="one of its keys"
        )
        command.add_argument("-q", "--quiet", action="store_true", help="no summary")
    arguments = parser.parse_args()
    if arguments.act is _export and all(getattr(arguments, table) is None for table in TABLES):
        exporting.error("give " + " or ".join(map(_flag, TABLES)))
    if [*arguments.input, *arguments.truth].count("-") > 1 and arguments.truth:
        exporting.error("only one file can be the standard input")
    return arguments


def _spare_inputs(
    arguments: argparse.Namespace, configured_files: list[bytes], outputs: Iterable[str | None]
) -> None:
    named = [
        name for name in (*arguments.input, *arguments.truth, arguments.config) if name is not None
    ]
    inputs: list[str | bytes | int] = [STDIN if name == "-" else name for name in named]
    inputs += configured_files
    read_here = [os.stat(source) for source in inputs if os.path.exists(source)]
    for path in outputs:
        status = os.stat(path) if path and os.path.isfile(path) else None
        if status and any(os.path.samestat(status, other) for other in read_here):
            raise Error(f"{path} is also an input")


def _configured(arguments: argparse.Namespace) -> tuple[Conditions | None, list[bytes]]:
    if not (arguments.config or arguments.set):
        return None, []
    with Reconstructor(arguments.config, dict(arguments.set or ()), threads=1) as configured:
        return configured.conditions, configured._files()


def _source(name: str) -> Source:
    return sys.stdin.buffer if name == "-" else name


def _read(names: list[str], conditions: Conditions | None = None) -> Iterator[Frame]:
    return read(map(_source, names), conditions=conditions)


def _export(arguments: argparse.Namespace) -> dict[str, int]:
    paths = {table: getattr(arguments, table) for table in TABLES}
    conditions, files = _configured(arguments)
    _spare_inputs(arguments, files, paths.values())
    frames = _read(arguments.input, conditions)
    return export(match(frames, _read(arguments.truth)) if arguments.truth else frames, **paths)


def _take_stdout() -> BinaryIO:
    """HepMC's library prints its warnings there, so they are sent to the standard error."""
    own = os.fdopen(os.dup(STDOUT), "wb")
    os.dup2(STDERR, STDOUT)
    return own


def _simulate(arguments: argparse.Namespace) -> dict[str, int]:
    _spare_inputs(arguments, _configured(arguments)[1], [arguments.output])
    counts = {"events": 0, "frames": 0}

    def counted(name: str, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            counts[name] += 1
            yield item
        if not counts[name]:
            raise Error(f"there are no {name} in {', '.join(arguments.input)}")

    sources = map(_source, arguments.input)
    events = (e for source in sources for e in read_events(source, deposits=arguments.deposits))
    frames = simulate(
        counted("events", events),
        arguments.config,
        dict(arguments.set or ()),
        seed=arguments.seed,
        threads=arguments.threads,
        truth=not arguments.no_truth,
        **{n: value for n in SIMULATOR_OPTIONS if (value := getattr(arguments, n)) is not None},
    )
    with ExitStack() as stack:
        piped = arguments.output == "-"
        target = stack.enter_context(_take_stdout()) if piped else arguments.output
        write(target, counted("frames", frames))
    return counts


def _say(text: str) -> None:
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    print(f"tpcd: {printable}", file=sys.stderr)


@contextmanager
def _printing_warnings() -> Iterator[None]:
    """Each once, and also before an error, which one of them may explain."""
    with warnings.catch_warnings(record=True) as caught:
        try:
            yield
        finally:
            for text in dict.fromkeys(str(warning.message) for warning in caught):
                _say(f"warning: {text}")


def main() -> int:
    arguments = _parse()
    try:
        with _printing_warnings():
            counts = arguments.act(arguments)
    except (Error, OSError) as error:
        _say(f"error: {error}")
        return EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    if not arguments.quiet:
        _say(", ".join(f"{count} {table}" for table, count in counts.items()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
