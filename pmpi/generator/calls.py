"""Reads the call table. pmpi/table/README.md describes its notation."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator

# The C type of each meaning, in the ordinary and in the large-count form.
MEANINGS: dict[str, tuple[str, str]] = {
    "int": ("int", "int"),
    "wide_int": ("int", "MPI_Count"),
    "count": ("int", "MPI_Count"),  # of elements; never negative
    "length": ("int", "int"),  # of an array; never negative
    "long": ("MPI_Count", "MPI_Count"),
    "long_count": ("MPI_Count", "MPI_Count"),
    "displacement": ("int", "MPI_Aint"),
    "aint": ("MPI_Aint", "MPI_Aint"),
    "wide_aint": ("MPI_Aint", "MPI_Count"),
    "offset": ("MPI_Offset", "MPI_Offset"),
    "real": ("double", "double"),
    "fint": ("MPI_Fint", "MPI_Fint"),
    "datatype": ("MPI_Datatype", "MPI_Datatype"),
    **{name: ("int", "int") for name in ("rank", "root", "tag", "keyval")},
    **{name: ("void *", "void *") for name in ("buffer", "string", "pointer", "callback")},
    **{
        name: (f"MPI_{name.capitalize()}",) * 2
        for name in "comm group op win file info errhandler request message session status".split()
    },
}

PASSING = {"": "BY_VALUE", "[]": "IN_ARRAY", "*": "OUT", "&": "IN_OUT", "[*]": "OUT_ARRAY"}

PARAMETER = re.compile(r"(\w+):(\w+)(|\[\]|\*|&|\[\*\])(@[\w,]*)?")


@dataclass(frozen=True)
class Param:
    name: str
    meaning: str
    passing: str
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Function:
    name: str
    base: str  # the ordinary form, of which this may be the large-count or the MPIX one
    family: str
    subtype: str
    flags: frozenset[str]
    returns: str | None
    does: str
    related: str
    params: tuple[Param, ...]

    def c_type(self, meaning: str) -> str:
        return MEANINGS[meaning]["large" in self.flags]


def parse_param(function: str, word: str) -> Param:
    match = PARAMETER.fullmatch(word)
    if match is None or match[2] not in MEANINGS:
        raise ValueError(f"{function}: cannot read the parameter '{word}'")
    name, meaning, mark, fields = match.groups()
    filled = tuple((fields[1:] or name).split(",")) if fields else ()
    return Param(name, meaning, PASSING[mark], filled)


def parse_entry(entry: str) -> Iterator[Function]:
    """Yields every form of the function that one entry describes."""
    head, _, body = entry.partition("\n")
    name, kind, *words = head.split()
    family, _, subtype = kind.partition(":")
    keys = dict(word.split("=") for word in words if "=" in word)
    returns, does, see = keys.pop("returns", None), keys.pop("does", ""), keys.pop("see", name)
    if keys:
        raise ValueError(f"{name}: unknown key '{next(iter(keys))}='")
    flags = frozenset(word for word in words if "=" not in word) - {"large", "extension"}
    params = tuple(parse_param(name, word) for word in body.split())
    function = Function(name, name, family, subtype or "0", flags, returns, does, see, params)
    yield function
    if "large" in words:
        yield replace(function, name=f"{name}_c", flags=flags - {"frequent"} | {"large"})
    if "extension" in words:
        yield replace(function, name=name.replace("MPI_", "MPIX_", 1))


def read_table(folder: Path) -> list[Function]:
    functions: list[Function] = []
    for path in sorted(folder.glob("*.txt")):
        text = re.sub(r"#.*", "", path.read_text(encoding="utf-8"))
        for entry in re.split(r"\n(?=\S)", text.strip()):
            functions.extend(parse_entry(entry))
    return sorted(functions, key=lambda function: function.name)
