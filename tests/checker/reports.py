"""Reads what the checker prints, and runs jobs under it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.paths import SANITIZER, source_file

CLEAN = "[0] INFO: Error checking completed without finding any problems."
# Behind a sanitizer's runtime the checker would see no allocation, nor what a thread runs.
CHECKER = ["VTmc", SANITIZER] if SANITIZER else "VTmc"
GO_ON = {"VT_CHECK_MAX_ERRORS": 0, "VT_CHECK_SUPPRESSION_LIMIT": 0}

HEADER = re.compile(r"\[(\d+)\] (?:ERROR|WARNING): ((?:LOCAL|GLOBAL):[A-Z_:]+): "
                    r"(warning|error|fatal error)$")
BODY = re.compile(r"\[(\d+)\] (?:ERROR|WARNING):    (   )?(.*)")
FRAME = re.compile(r"(?:(.*) )?\(([^()]*?)(?::(\d+))?\)$")
CALL = re.compile(r"(MPIX?_\w+|mpix?_\w+)\(.*\)$")
RANK_LIST = re.compile(r"\[([\d,-]+)\] ")
FOUND_ON = re.compile(r"Found on \d+ ranks: ([\d,-]+)\.")
TALLY = re.compile(r"INFO: (\S+): found \d+ times? \((\d+) errors? \+ (\d+) warnings?\)")


@dataclass
class Frame:
    function: str
    file: str  # the module, if there is no line
    line: int


@dataclass
class Call:
    """A call with its stack; or, with no `function`, a stack alone."""
    introduction: str
    ranks: list
    function: str = ""
    text: str = ""
    frames: list = field(default_factory=list)

    @property
    def line(self):
        return self.frames[0].line


@dataclass
class Report:
    check: str
    severity: str
    ranks: list
    description: list = field(default_factory=list)  # the lines that are neither call nor frame
    calls: list = field(default_factory=list)

    @property
    def text(self):
        return "\n".join(self.description)

    def within(self, function):
        """Whether one of its stacks passes through the program's `function`."""
        return any(frame.function == function for call in self.calls for frame in call.frames)


def expand(ranks):
    """'0-2,5' gives [0, 1, 2, 5]."""
    ranges = [part.split("-") for part in ranks.split(",")]
    return [rank for ends in ranges for rank in range(int(ends[0]), int(ends[-1]) + 1)]


def add_detail(report, rank, text, after_description):
    if after_description:
        introduction = report.description[-1]
        named = RANK_LIST.match(introduction)
        report.calls.append(Call(introduction, expand(named[1]) if named else [rank]))
    call = report.calls[-1]
    if after_description and CALL.match(text):
        call.function, call.text = CALL.match(text)[1], text
    else:
        function, file, line = FRAME.match(text).groups()
        call.frames.append(Frame(function or "", file, int(line or 0)))


def parse(output):
    """The reports in a job's output, in the order of their headers."""
    reports, latest, described = [], {}, {}
    for line in output.splitlines():
        if header := HEADER.search(line):
            rank = int(header[1])
            latest[rank] = Report(header[2], header[3], [rank])
            reports.append(latest[rank])
        elif (body := BODY.match(line)) and int(body[1]) in latest:
            rank, indented, text = int(body[1]), body[2], body[3]
            if indented:
                add_detail(latest[rank], rank, text, described[rank])
            elif found := FOUND_ON.match(text):
                latest[rank].ranks = expand(found[1])
            else:
                latest[rank].description.append(text)
            described[rank] = not indented
    return reports


def tallies(output):
    """The summary: maps each check that was found to its numbers of errors and warnings."""
    return {name: (int(errors), int(warnings)) for name, errors, warnings in TALLY.findall(output)}


def check(mpi, program, **options):
    """Runs a job under the checker, whatever its status, and returns the result and the reports."""
    result = mpi.run(program, preload=CHECKER, check=False, **options)
    return result, parse(result.stderr)


def assert_clean(result):
    assert result.returncode == 0 and CLEAN in result.stderr, str(result)
    assert "ERROR:" not in result.stderr and "WARNING:" not in result.stderr, str(result)


def line_of(source, marker):
    """The number of the one line of a source file that holds `marker`."""
    lines = Path(source_file(source)).read_text().splitlines()
    (number,) = [i + 1 for i, line in enumerate(lines) if marker in line]
    return number
