"""The checker and the program's heap."""

import pytest

from checker.reports import assert_clean, check, line_of
from checker.scenarios import build
from harness import job
from harness.paths import PREFIX, SANITIZER, environment, source_file

HEAP = "deep/heap.c"
BOUNDS = "LOCAL:MEMORY:OUT_OF_BOUNDS"

pytestmark = pytest.mark.skipif(bool(SANITIZER), reason="the sanitizer replaces the allocator")


def run(mpi, *scenarios, ranks=1, **options):
    plugin = mpi.compile("deep/plugin.c", shared=True)
    return check(mpi, build(mpi, HEAP, ["-O0", "-w"]), ranks=ranks, args=scenarios,
                 env={"PLUGIN": plugin}, **options)


def test_a_block_may_grow_unseen_but_not_be_overrun(mpi):
    result, reports = run(mpi, "ok_grown_unseen", "past_a_grown_block")
    assert [(report.check, report.calls[0].frames[0].function) for report in reports] == [
        (BOUNDS, "past_a_grown_block")], str(result)
    assert "a heap block of 800" in reports[0].text


def test_the_checker_does_not_spread_the_blocks_of_a_dynamic_window(mpi):
    if mpi.name != "openmpi":
        pytest.skip("only Open MPI has the limit")
    with_limit = {"OMPI_MCA_osc": "^ucx,sm",
                  "OMPI_MCA_btl_vader_single_copy_mechanism": "emulated"}
    assert_clean(run(mpi, "ok_many_attached_blocks", ranks=2, launcher_env=with_limit)[0])


def test_nor_does_the_static_checker(mpi):
    if mpi.name != "openmpi":
        pytest.skip("only Open MPI has the limit")
    link = '. "$0/env/vars.sh" openmpi && "$@" $VT_LIB_DIR/libVTmc.a $VT_ADD_LIBS'
    job.run(["bash", "-c", link, PREFIX, mpi.command("mpicc"), source_file(HEAP), "-o", "app"],
            env=environment())
    assert_clean(mpi.run("./app", args=["ok_many_attached_blocks"]))


def test_a_free_inside_mpi_is_shown_at_the_line_of_its_call(mpi):
    result, (report,) = run(mpi, "freed_by_mpi")
    assert report.calls[0].introduction == "It was freed at:"
    assert report.calls[0].line == line_of(HEAP, "the free in MPI"), str(result)
