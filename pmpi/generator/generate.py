"""Usage: generate.py TABLE_FOLDER OUTPUT_FOLDER

The output suits every MPI, so a release tarball carries it and builds without Python.
"""

import sys
from pathlib import Path

import emit
from calls import read_table


def main(table: Path, output: Path) -> None:
    functions = read_table(table)
    output.mkdir(exist_ok=True)
    files = {"ids.h": emit.ids, "symbols.h": emit.symbols, "adapters.c": emit.adapters}
    for name, lines in files.items():
        text = "\n".join(["/* Generated from pmpi/table. Do not edit. */", *lines(functions), ""])
        path = output / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
