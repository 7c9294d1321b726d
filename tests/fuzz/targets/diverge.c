/* Two traces with fingerprints, one after the other. */
#include "tests/fuzz/targets/fuzz.h"

static const char *const commands[] = {"diverge a.stf b.stf", "diverge --nan b.stf",
                                       "diverge --format csv b.stf a.stf --ignore MPI_Send",
                                       "diverge a.stf b.stf --baseline b.stf"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t second = fuzz_last_trace(data, size);
    fuzz_write("a.stf", data, second);
    fuzz_write("b.stf", data + second, size - second);
    fuzz_run(commands[fuzz_choice(data, size) % VT_COUNT_OF(commands)]);
    return 0;
}
