"""Memory that is too short or gone too early, signs, widths, and files that did not open."""

import re

import pytest

from checker.reports import GO_ON, assert_clean, check, line_of
from checker.scenarios import build
from harness.paths import SANITIZER, source_file

C, FORTRAN, CXX = "deep/arguments.c", "deep/arguments.f90", "deep/vectors.cpp"
BOUNDS, TYPE = "LOCAL:MEMORY:OUT_OF_BOUNDS", "LOCAL:MEMORY:TYPE_MISMATCH"
MODIFIED = "LOCAL:MEMORY:ILLEGAL_MODIFICATION"
LEVELS = ["-O0", "-O2"]

EXPECTED = {
    "freed_and_never_waited_for": (BOUNDS, "error", "block of 16 bytes, which was freed"),
    "freed_after_its_request": (BOUNDS, "error", "Freeing the request has not completed"),
    "returned_after_its_request": (BOUNDS, "error", "whose function returned"),
    "freed_late_and_left": (BOUNDS, "error", "which was freed while MPI owned it"),
    "freed_before_its_start": (BOUNDS, "error", "freed since its persistent request was made"),
    "returned_before_its_start": (BOUNDS, "error", "has returned since its persistent request"),
    "few_statuses": (BOUNDS, "error", "array_of_statuses is too short"),
    "status_of_a_pointers_size": (BOUNDS, "error", "a heap block of 8 bytes"),
    "few_requests": (BOUNDS, "error", "MPI needs 3 items"),
    "few_indices": (BOUNDS, "warning", "array_of_indices is too short"),
    "few_counts": (BOUNDS, "error", "recvcounts is too short: it ends 4 bytes past the end"),
    "narrow_displacements": (BOUNDS, "error", "MPI needs 2 items of 8 bytes"),
    "few_statuses_at_last": (BOUNDS, "error", "the variable statuses"),
    "counts_changed": (MODIFIED, "error", "The array displs at"),
    "counts_changed_between_starts": (MODIFIED, "error", "until its persistent request is freed"),
    "counts_changed_after_a_start": (MODIFIED, "error", "The array displs at"),
    "counts_changed_of_a_call_in_place": (MODIFIED, "error", "The array rdispls at"),
    "counts_passed_twice_and_changed": (MODIFIED, "error", "The array sdispls at"),
    "counts_unmapped_before_a_start": (MODIFIED, "error", "was unmapped, but must stay"),
    "counts_freed_before_a_start": (BOUNDS, "error", "The array recvcounts lay in a heap block"),
    "counts_returned_before_a_start": (BOUNDS, "error", "recvcounts lay in a local variable"),
    "counts_freed": (BOUNDS, "error", "The array recvcounts lies in a heap block of 8 bytes"),
    "negative_as_unsigned": (TYPE, "warning", "Element 1 is -1, and is taken for 4294967295"),
    "large_as_signed": (TYPE, "warning", "is 18446744073709551615, and is taken for -1"),
    "bool_as_int": (TYPE, "warning", "where it has _Bool (member is_wet)"),
    "int_as_char": (TYPE, "warning", "MPI_CHAR at byte 4"),
    "enum_as_short": (TYPE, "warning", "an enum (member ground)"),
    "last_member_too_narrow": (TYPE, "warning", "(member number)"),
    "wrong_with_a_higher_count": (TYPE, "warning", "(member mean)"),
    "failed_open_ignored": ("LOCAL:IO:ILLEGAL_CALL", "warning", "An MPI_File_open has failed"),
}


@pytest.mark.parametrize("level", LEVELS)
def test_each_fault_gives_its_report(mpi, level):
    program = build(mpi, C, [level, "-w", "-fno-optimize-sibling-calls"])
    result, reports = check(mpi, program, args=EXPECTED,
                            env={**GO_ON, "VT_CHECK": "LOCAL:REQUEST:NOT_FREED off"})
    assert "finished" in result.stdout, str(result)
    for scenario, (name, severity, text) in EXPECTED.items():
        found = [report for report in reports if report.within(scenario)]
        assert {(report.check, report.severity) for report in found} == {(name, severity)}, (
            scenario, str(result))
        assert text in found[0].text, (scenario, found[0].text)
        if scenario.startswith("counts_"):
            assert len(found) == 1, (scenario, str(result))
            assert not re.search(rf"at {scenario} .* arose", result.stderr), str(result)
    assert {report.calls[0].line for report in reports
            if report.within("freed_and_never_waited_for")} == {line_of(C, "the early free")}


@pytest.mark.parametrize("level", LEVELS)
def test_legal_neighbours_stay_silent(mpi, level):
    program = build(mpi, C, [level, "-w", "-fno-optimize-sibling-calls"])
    assert_clean(check(mpi, program, args=re.findall(r"\((ok_\w+)", source_file(C).read_text()))[0])


def fortran(mpi, *flags):
    return mpi.compile(FORTRAN, flags=[*flags, "-fallow-argument-mismatch", "-w"])


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O3", "-fstack-arrays"]], ids=" ".join)
def test_legal_sections_stay_silent(mpi, flags):
    assert_clean(check(mpi, fortran(mpi, *flags), ranks=1)[0])


@pytest.mark.parametrize("level", LEVELS)
def test_fortran_sections_and_short_arrays(mpi, level):
    result, reports = check(mpi, fortran(mpi, level, "-fno-inline"), ranks=1, args=["wrong"],
                            env=GO_ON)
    expected = [("! a local", "temporary copy of"), ("! of a module", "temporary copy of"),
                ("! allocated", "temporary copy of an array section"),
                ("! through a procedure", "temporary copy of"),
                ("! a scalar", "the variable status of 4 bytes"),
                ("! one status for two", "MPI needs 2 items"),
                ("! too early", "The array recvcounts lies in a heap block")]
    assert [(report.check, report.calls[0].line) for report in reports] == [
        (BOUNDS, line_of(FORTRAN, marker)) for marker, _ in expected], str(result)
    for report, (_, text) in zip(reports, expected):
        assert text in report.text


def test_the_arrays_of_a_binding_are_not_the_programs(mpi):
    assert_clean(check(mpi, mpi.compile("deep/bindings.f90"), ranks=1)[0])
    result, reports = check(mpi, [mpi.python, source_file("deep/bindings.py")], ranks=1,
                            env={"VT_PYTHON_LINES": "on"})
    assert "legal so far" in result.stdout
    assert [(report.check, report.calls[0].line) for report in reports] == [
        (BOUNDS, line_of("deep/bindings.py", "collected at once"))], str(result)


def test_a_temporary_in_the_place_of_a_variable_stays_silent(mpi):
    result, reports = check(mpi, mpi.compile(CXX, flags=["-O2"]), ranks=1)
    assert [report for report in reports if report.check != TYPE or " later " in report.text] == []
    assert result.returncode == 0, str(result)


@pytest.mark.skipif(bool(SANITIZER), reason="the sanitizer replaces the allocator")
def test_the_elements_of_a_vector_have_a_type(mpi):
    result, reports = check(mpi, mpi.compile(CXX, flags=["-O0"]), ranks=1)
    assert [(report.check, report.calls[0].line) for report in reports] == [
        (TYPE, line_of(CXX, "too narrow"))], str(result)


@pytest.mark.parametrize("level", LEVELS)
def test_the_variables_of_a_callback_are_where_they_are(mpi, level):
    program = mpi.compile("deep/callbacks.c", flags=[level, "-fopenmp"])
    env = {"VT_CHECK_STRICT": "on", "VT_CHECK": "LOCAL:REQUEST:PREMATURE_FREE off"}
    assert_clean(check(mpi, program, ranks=1, env=env)[0])
    result, reports = check(mpi, program, ranks=1, args=["wrong"], env=env | GO_ON)
    assert [(report.check, report.calls[0].frames[0].function) for report in reports] == [
        (BOUNDS, name) for name in ("on_error", "on_delete", "on_start", "on_team._omp_fn.0")
    ], str(result)
    assert all("4 bytes past the end of the variable first" in report.text for report in reports)
