"""What a fingerprint covers, and that taking it changes nothing."""

from diverge.runs import first, record, rows, told

GIVEN_IN = {"strided": "MPI_Send", "padded": "MPI_Bcast", "long_doubles": "MPI_Bcast",
            "short_message": "MPI_Sendrecv", "persistent": "MPI_Startall",
            "gathered": "MPI_Gatherv", "in_place": "MPI_Iallreduce", "one_sided": "MPI_Put",
            "written": "MPI_File_write_at"}


def test_data_counts_and_gaps_do_not(mpi, veritrace):
    program = mpi.compile("programs/kinds.c", flags=["-lm"])
    result, plain = record(mpi, program, 0, 0)
    assert result.stdout.split("\n")[:2] == ["flags 0"] * 2
    filled = record(mpi, program, 255, 0, preload="VTmc", env={"VT_CHECK_TRACING": "on"})[1]
    text = told(veritrace, plain, filled, status=0)
    assert "The runs are equal" in text and "not read" not in text
    changed = record(mpi, program, 255, 0.5)[1]
    for routine, function in GIVEN_IN.items():
        others = [f"--ignore={other}" for other in GIVEN_IN if other != routine]
        assert first(veritrace, plain, changed, *others, columns="rank function cause") == (
            1, function, "computation")
        assert len(rows(veritrace, plain, changed, *others)) == (
            1 if routine in ("one_sided", "written") else 2), routine
    for command in "verify", "summary", "events":
        veritrace(command, changed)
    for form in "otf2", "perfetto":
        veritrace("export", changed, "--to", form, "-o", form)


def test_unusual_calls_work_and_only_their_data_counts(mpi, veritrace):
    program = mpi.compile("programs/corners.c")
    (result, plain), (_, filled) = record(mpi, program, 0), record(mpi, program, 255)
    assert result.stdout == "failures 4\n" * 2
    text = told(veritrace, plain, filled, "--ignore", "returned_errors", status=0)
    assert "The runs are equal" in text and "not read" not in text


def test_a_gpus_memory_is_left_alone(mpi, veritrace):
    driver = mpi.compile("tests/checker/gpu/driver.c", shared=True, name="libcuda.so.1",
                         flags=["-DCUDA"])
    trace = record(mpi, mpi.compile("programs/device.c", flags=[driver]), ranks=1)[1]
    for args in (trace, trace), ("--nan", trace):
        assert "in a GPU's memory, which were left alone: 1" in told(veritrace, *args, status=0)


def test_no_thread_reads_a_buffer_that_another_has_freed(mpi, veritrace):
    program = mpi.compile("programs/flushes.c", flags=["-pthread"])
    traces = [record(mpi, program, ranks=1)[1] for _ in range(2)]
    assert "The runs are equal, in 20 payloads." in told(veritrace, *traces, status=0)
