"""LOCAL:BUFFER:INSUFFICIENT_BUFFER follows the order of calls, and not their speed."""

from checker.reports import GO_ON, check, tallies
from checker.scenarios import build, scenarios_in

SOURCE = "p2p/buffered.c"
SHORTAGE = "LOCAL:BUFFER:INSUFFICIENT_BUFFER"


def test_exactly_the_sends_that_cannot_know_of_room_are_reported(mpi):
    """The legal ones go first, since no doubt that they raise may hide a later fault."""
    names = sorted(scenarios_in(mpi, SOURCE), key=lambda name: not name.startswith("legal_"))
    wrong = [name for name in names if not name.startswith("legal_")]
    result, reports = check(mpi, build(mpi, SOURCE), ranks=3, args=names, env=GO_ON)
    assert (result.stdout, result.returncode) == ("finished\n", 0), str(result)
    assert tallies(result.stderr) == {SHORTAGE: (0, len(wrong))}, str(result)
    assert [name for name in names if any(report.within(name) for report in reports)] == wrong
    assert f"cut short 4 times: {SHORTAGE} (a sender may have learnt" in result.stderr
