"""What the C sources define: the version, the results' columns, and the format's constants.

In a checkout they are read from the sources, so nothing needs building. A wheel has them in the
module `_built`, which its build writes by running this file.
"""

import importlib
import re
import sys
from pathlib import Path
from typing import TypedDict

SCHEMA = "core/model/schema.h"
SPECIES = "core/stages/fit/species.h"
HEADERS = (
    SCHEMA,
    SPECIES,
    "core/model/config.h",
    "core/model/frame.h",
    "proto/wire/message.h",
    "daemon/net/sockets.h",
    "daemon/clients/receipt.h",
)
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
NUMBER = re.compile(r"\bTPCD_(\w+) = (\d+)\s*[,}]")
TEXT = re.compile(r'^#define TPCD_(\w+) "(.*)"$', re.MULTILINE)
DEFAULT = re.compile(r'X\(int, \w+, "([\w.]+)", (\d+),')
TABLE = re.compile(r"^#define TPCD_(\w+)\(X(?:, row)?\)((?:\s+X\(.*?\))+) *$", re.MULTILINE)
ENTRY = re.compile(r"X\((.*?)\)")


class Facts(TypedDict):
    """Names are those of C, without their TPCD_."""

    version: str
    numbers: dict[str, int]  # of enums
    texts: dict[str, str]  # of macros
    defaults: dict[str, int]  # of the configuration's whole numbers, by key
    tables: dict[str, list[list[str]]]  # the arguments of each X in a macro of the schema


def _code(path: Path) -> str:
    return COMMENT.sub("", path.read_text(encoding="utf-8")).replace("\\\n", " ")


def _from_sources() -> Facts:
    root = Path(__file__).resolve().parents[2]
    try:
        project = (root / "CMakeLists.txt").read_text(encoding="utf-8")
        code = {name: _code(root / name) for name in HEADERS}
    except OSError as cause:
        raise ImportError(f"tpcd is neither installed nor in its checkout: {cause}") from None
    all_code = "\n".join(code.values())
    (version,) = re.findall(r"project\(tpcd VERSION ([0-9.]+)", project)
    return {
        "version": version,
        "numbers": {name: int(value) for name, value in NUMBER.findall(all_code)},
        "texts": dict(TEXT.findall(all_code)),
        "defaults": {key: int(value) for key, value in DEFAULT.findall(all_code)},
        "tables": {
            name: [
                [word.strip().removeprefix("TPCD_") for word in entry.split(",")]
                for entry in ENTRY.findall(body)
            ]
            for name, body in TABLE.findall(f"{code[SCHEMA]}\n{code[SPECIES]}")
        },
    }


def _facts() -> Facts:
    try:
        built: Facts = importlib.import_module("._built", __package__).FACTS
    except ModuleNotFoundError:
        return _from_sources()
    return built


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(f"FACTS = {_from_sources()!r}\n", encoding="utf-8")
else:
    FACTS = _facts()
    NUMBERS, TEXTS = FACTS["numbers"], FACTS["texts"]
