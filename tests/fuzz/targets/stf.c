/* A trace in one file, through the command that a spare byte of its index chooses. */
#include "tests/fuzz/targets/fuzz.h"

static const char *const commands[] = {
#include "tests/fuzz/targets/commands.inc"
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_empty_folder("out");
    fuzz_write("in.stf", data, size);
    size_t chosen = size > FUZZ_SPARE_OFFSET ? data[FUZZ_SPARE_OFFSET] : 0;
    fuzz_run(commands[chosen % VT_COUNT_OF(commands)]);
    return 0;
}
