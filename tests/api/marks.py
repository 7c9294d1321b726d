"""What the tests of the API share."""

from pathlib import Path

PROGRAMS = Path(__file__).parent / "programs"


def line_of(source, mark):
    """`file:line` of the one line whose comment is `mark`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    endings = (f"/* {mark} */", f"// {mark}", f"! {mark}")
    [number] = [number for number, line in enumerate(lines, 1) if line.endswith(endings)]
    return f"{source}:{number}"


def calls(veritrace, trace, *flags):
    """The number of calls of each `class:function` that is not MPI's."""
    return {f"{row['class']}:{row['function']}": row["calls"]
            for row in veritrace.csv("functions", trace, *flags)
            if row["class"] not in ("MPI", "VeriTrace") and row["function"] != "User_Code"}


def places(events, **wanted):
    """`file:line` of the events that have these values."""
    return [Path(event["location"]).name for event in events if wanted.items() <= event.items()]
