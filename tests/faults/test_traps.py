"""VeriTrace's own arithmetic neither sets off the program's traps nor raises its flags."""

import pytest


@pytest.mark.parametrize("preload, env", [
    ("VT", {"VT_MEM_BLOCKSIZE": "8KB", "VT_TIME_WINDOWS": "0:1000", "VT_STATISTICS": "on",
            "VT_SYNCED_HOST": "off", "VT_SYNC_PERIOD": "1ms"}),
    ("VTmc", {"VT_CHECK_TRACING": "on"}),
], ids=["trace", "check"])
@pytest.mark.parametrize("mode", ["trap", "flag"])
def test_floating_point_exceptions(mpi, preload, env, mode):
    program = mpi.compile("programs/traps.c", flags=["-lm"])
    result = mpi.run(program, args=[mode], preload=preload, env=env)
    assert result.stdout.count(f"raised 0, trapped {int(mode == 'trap')}") == 2
