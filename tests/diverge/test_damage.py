"""`veritrace diverge` on traces that are damaged."""

from analyzer.planted import KINDS, WORLD, Trace
from diverge.runs import told


def test_data_of_a_call_whose_name_is_lost(veritrace):
    traces = Trace(1), Trace(1)
    for trace in traces:
        trace[0].definitions.put("PROPERTY", text="fingerprints=xxh3")
    traces[0][0].put("ENTER", 99, 0, at=1)
    traces[0][0].put("FINGERPRINT", WORLD, 0, 0, 8, 0, KINDS["SEND"], 0, values=[0, 5, 0, 0])
    traces[0][0].put("LEAVE", at=2)
    assert "Nothing was compared" in told(veritrace, traces[0].write("a.stf"),
                                          traces[1].write("b.stf"), status=1)


def test_a_pattern_meets_each_level_of_an_endless_path_once(veritrace):
    trace = Trace(1)
    trace[0].definitions.put("PROPERTY", text="fingerprints=xxh3")
    trace[0].call("MPI_Barrier", 1, 2, line=" > ".join(["deeper:1"] * 30_000))
    assert "'other' matches nothing" in told(veritrace, "--nan", trace.write(), "--ignore", "other",
                                             status=0)
