/* A trace in one file, through only the reader and the replay, on which all commands stand. */
#include "tests/fuzz/targets/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("in.stf", data, size);
    fuzz_replay("in.stf", fuzz_choice(data, size) % 4 != 3);
    return 0;
}
