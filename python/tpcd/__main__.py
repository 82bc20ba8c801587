"""The command line: python -m tpcd export."""

import argparse
import os
import sys
import warnings
from collections.abc import Iterable

from . import Error, Reconstructor, export, read
from ._rows import ROWS_OF

PROGRAM = "python -m tpcd"
TABLES = tuple(ROWS_OF)
STDIN = 0
EXIT_FAILED, EXIT_INTERRUPTED = 1, 130


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=PROGRAM, description="Tools for tpcd's results.")
    command = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "export",
        help="write results as Parquet or ROOT",
        description="Writes results as tables. Each FILE ends in .parquet or .root, and tables "
        "may share a ROOT file.",
        epilog=f"Example: {PROGRAM} export results.tpc --tracks all.root --clusters all.root",
    )
    command.add_argument("input", nargs="+", metavar="IN.tpc", help="- is the standard input")
    for table in TABLES:
        command.add_argument(f"--{table}", metavar="FILE", help=f"where the {table} go")
    command.add_argument(
        "--config", metavar="FILE", help="the detector, for results that state no conditions"
    )
    command.add_argument(
        "--set", type=_setting, action="append", metavar="KEY=VALUE", help="one of its keys"
    )
    command.add_argument("-q", "--quiet", action="store_true", help="no summary")
    arguments = parser.parse_args()
    if all(getattr(arguments, table) is None for table in TABLES):
        command.error("give " + " or ".join(f"--{table}" for table in TABLES))
    return arguments


def _spare_inputs(
    arguments: argparse.Namespace, configured_files: list[bytes], outputs: Iterable[str | None]
) -> None:
    named = [name for name in (*arguments.input, arguments.config) if name is not None]
    inputs: list[str | bytes | int] = [STDIN if name == "-" else name for name in named]
    inputs += configured_files
    read_here = [os.stat(source) for source in inputs if os.path.exists(source)]
    for path in outputs:
        status = os.stat(path) if path and os.path.isfile(path) else None
        if status and any(os.path.samestat(status, other) for other in read_here):
            raise Error(f"{path} is also an input")


def _export(arguments: argparse.Namespace) -> dict[str, int]:
    paths = {table: getattr(arguments, table) for table in TABLES}
    conditions, files = None, []
    if arguments.config or arguments.set:
        with Reconstructor(arguments.config, dict(arguments.set or ()), threads=1) as configured:
            conditions, files = configured.conditions, configured._files()
    _spare_inputs(arguments, files, paths.values())
    sources = (sys.stdin.buffer if name == "-" else name for name in arguments.input)
    return export(read(sources, conditions=conditions), **paths)


def _say(text: str) -> None:
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    print(f"tpcd: {printable}", file=sys.stderr)


def main() -> int:
    arguments = _parse()
    try:
        with warnings.catch_warnings(record=True) as caught:
            counts = _export(arguments)
    except (Error, OSError) as error:
        _say(f"error: {error}")
        return EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    for warning in caught:
        _say(f"warning: {warning.message}")
    if not arguments.quiet:
        _say(", ".join(f"{count} {table}" for table, count in counts.items()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
