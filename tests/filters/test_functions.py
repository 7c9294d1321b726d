"""ACTIVITY, STATE and SYMBOL."""

from filters.traces import REGIONS, STEPS, calls, matches, messages, record, steps_calls


def test_later_rules_win_and_receives_alone_tell_the_traffic(mpi, veritrace):
    trace = record(mpi, STEPS, "ACTIVITY MPI OFF\nSTATE MPI:*recv ON\nSYMBOL MPI_ALLREDUCE ON\n",
                   args=[50]).trace
    assert calls(veritrace, trace) == {0: {"MPI_Allreduce": 50},
                                       1: {"MPI_Allreduce": 50, "MPI_Recv": 50, "MPI_Irecv": 50}}
    assert messages(veritrace, trace) == [(0, 1, 100, 50 * 408)]
    assert matches(veritrace, trace) == {"messages": (0, 100), "collectives": (50, 0)}


def test_messages_pair_up_past_hidden_sends_and_waits(mpi, veritrace):
    trace = record(mpi, STEPS, env={"VT_SYMBOL": "MPI_Send off MPI_Wait off",
                                    "VT_MEM_BLOCKSIZE": "8KB"}, args=[1000]).trace
    assert calls(veritrace, trace) == {
        rank: {name: count for name, count in steps_calls(rank, 1000).items()
               if name not in ("MPI_Send", "MPI_Wait")} for rank in (0, 1)}
    assert messages(veritrace, trace) == [(0, 1, 2000, 1000 * 408)]
    assert matches(veritrace, trace) == {"messages": (1000, 1000), "collectives": (1000, 0)}


def test_caller_names_a_function_that_is_not_instrumented(mpi, veritrace):
    trace = record(mpi, STEPS, "SYMBOL MPI_Iprobe OFF CALLER exch*\n", args=[20]).trace
    assert calls(veritrace, trace) == {rank: steps_calls(rank, 20) | {"MPI_Iprobe": 20}
                                       for rank in (0, 1)}
    assert matches(veritrace, trace) == {"messages": (40, 0), "collectives": (20, 0)}


def test_folding_and_callers_among_regions(mpi, veritrace):
    trace = record(mpi, REGIONS, """
        ACTIVITY Solver FOLD
        STATE Solver:write_* UNFOLD
        ACTIVITY Helper OFF
        SYMBOL MPI_Comm_rank OFF CALLER Main:run
        SYMBOL MPI_Win_* OFF MPI_File_* OFF MPI_Put OFF MPI_Finalize OFF""").trace
    assert [(row["depth"], row["function"]) for row in veritrace.csv("events", "--ranks", 0, trace)
            if row["kind"] == "call"] == [
        (0, "MPI_Init"), (0, "run"), (1, "solve"), (2, "write_mesh"), (3, "MPI_Comm_size"),
        (1, "MPI_Comm_rank")]
    assert matches(veritrace, trace) == {"messages": (0, 0), "collectives": (0, 0)}
