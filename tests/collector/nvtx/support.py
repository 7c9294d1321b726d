"""What the tests of ranges and GPU work share."""

import re
from functools import cache

import pytest

from harness import PREFIX, ROOT


@cache
def find_nvtx_flags():
    for makefile in sorted((ROOT / "build").glob("*/Makefile")):
        found = re.search(r"^NVTX_CPPFLAGS = -idirafter (.+)$", makefile.read_text(), re.MULTILINE)
        if found and b"InitializeInjectionNvtx2" in (PREFIX / "lib/libVTcore.so").read_bytes():
            return ("-isystem", found[1], "-ldl", "-pthread")
    return None


def nvtx_flags():
    """What compiles a program with the NVTX headers that the build used."""
    return find_nvtx_flags() or pytest.skip("built without the NVTX headers")


def calls(veritrace, trace, class_name):
    """How often each function of a class was called. Keys are `name` or `name@domain`."""
    return {f"{row['function']}@{row['domain']}" if row["domain"] else row["function"]: row["calls"]
            for row in veritrace.csv("functions", trace) if row["class"] == class_name}


def attributes(events, function):
    """The attributes of the ranges and marks with that name, in order."""
    return [(row["attribute"], row["attribute_value"]) for row in events
            if row["kind"] == "attribute" and row["function"] == function]


def warnings(result):
    return [line.split("WARNING: ", 1)[1] for line in result.stderr.splitlines()
            if "VeriTrace WARNING" in line]
