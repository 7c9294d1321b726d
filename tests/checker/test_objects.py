"""LOCAL:*:NOT_FREED for objects other than requests and datatypes, and LOCAL:MPI:NOT_PORTABLE."""

import pytest

from checker.reports import assert_clean, check
from checker.scenarios import build

SOURCE = "core/objects.c"

MAKERS = {"COMM": "MPI_Comm_dup", "GROUP": "MPI_Comm_group", "OP": "MPI_Op_create",
          "WIN": "MPI_Win_allocate", "FILE": "MPI_File_open", "INFO": "MPI_Info_create",
          "KEYVAL": "MPI_Comm_create_keyval"}


def run(mpi, *scenarios, **options):
    return check(mpi, build(mpi, SOURCE), args=scenarios, **options)


def test_each_kind_of_leak_names_the_line_that_made_it(mpi):
    result, reports = run(mpi, "attribute_deleted", "one_of_each")
    assert {report.check: report.calls[0].function for report in reports} == {
        f"LOCAL:{kind}:NOT_FREED": maker for kind, maker in MAKERS.items()}, str(result)
    for report in reports:
        assert (report.severity, report.ranks) == ("warning", [0, 1])
        assert report.text.startswith("1 ") and report.within("make_all")


def test_a_leak_in_a_loop_is_reported_before_mpi_runs_out(mpi):
    result, reports = run(mpi, "split_in_a_loop", ranks=1)
    assert [report.text.split(",")[0].split(".")[0] for report in reports] == [
        "One line has made 200 communicators in a row",
        "300 communicators are still live in MPI_Finalize"]
    assert result.stderr.index("in a row") < result.stderr.index("looped")


def test_the_limit_can_be_set(mpi):
    _, reports = run(mpi, "many_kept_then_freed", ranks=1, env={"VT_CHECK_MAX_OBJECTS": 7})
    assert [report.text.split(",")[0] for report in reports] == [
        "One line has made 7 communicators in a row"]


def test_objects_that_are_all_freed_are_no_leak_also_with_the_defaults_spelt_out(mpi):
    defaults = {"VT_CHECK_MAX_OBJECTS": 40, "VT_CHECK_MAX_REQUESTS": "0100"}
    assert_clean(run(mpi, "many_copied_then_freed", "many_kept_for_fortran", "many_kept_then_freed",
                     ranks=1, env=defaults)[0])


def test_a_limit_of_mpi_that_is_near_earns_a_warning(mpi):
    result, reports = run(mpi, "nearly_all_communicators", ranks=1)
    assert result.returncode == 0
    assert [report.description[0] for report in reports] == (mpi.name == "mpich") * [
        "1844 communicators, windows and files are live, and MPICH has room for about 2048."]


@pytest.mark.parametrize("scenarios", [
    ["all_freed", "freed_in_finalize", "many_kept_then_freed", "nothing_to_free",
     "largest_promised_tag", "sum_of_signed_chars"],
    ["freed_with_the_world", "large_tag", "one_rank_asks"]])
def test_legal_neighbours_are_silent(mpi, scenarios):
    assert_clean(run(mpi, *scenarios)[0])


def test_habits_that_are_not_portable(mpi):
    if mpi.name == "standard":
        pytest.skip("the standard's binary interface has no MPI_Address")
    result, reports = run(mpi, "large_tag", "sum_of_chars", "removed_function")
    assert result.returncode == 0
    assert {(report.check, report.severity) for report in reports} == {
        ("LOCAL:MPI:NOT_PORTABLE", "warning")}
    assert sorted((report.calls[0].function, report.description[0]) for report in reports) == [
        ("MPI_Address", "MPI_Address was removed from the standard in MPI-3.0. "
                        "Use MPI_Get_address."),
        ("MPI_Allreduce", "The standard does not define MPI_SUM for MPI_CHAR."),
        ("MPI_Sendrecv_replace", "Tag 1000000 works here, but the standard promises only tags "
                                 "up to 32767,")]


@pytest.mark.parametrize("flags", [["-cpp"], ["-cpp", "-DF08"]])
def test_fortran_attribute_calls_count_although_they_bypass_c(mpi, flags):
    result, reports = check(mpi, mpi.compile("core/objects.f90", flags=flags), ranks=1)
    assert [report.check for report in reports] == ["LOCAL:GROUP:NOT_FREED"], str(result)
