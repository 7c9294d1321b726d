/* A trace in one file, through the command that a spare byte of its index chooses. */
#include "tests/fuzz/targets/fuzz.h"

static const char *const commands[] = {
#include "tests/fuzz/targets/commands.inc"
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_empty_folder("out");
    fuzz_write("in.stf", data, size);
    fuzz_run(commands[fuzz_choice(data, size) % VT_COUNT_OF(commands)]);
    return 0;
}
