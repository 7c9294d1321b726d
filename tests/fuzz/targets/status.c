/* A trace in one file, taken for that of a running job whose ranks have answered. */
#include "analyzer/model/asking.h"
#include "tests/fuzz/targets/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    QUESTION = 3 /* as in seeds.py */
};

static const char *const commands[] = {"status in.stf", "status --whole --format csv in.stf",
                                       "status --ranks 0 in.stf", "summary in.stf"};

/* fuzz.mk puts this in the place of asking_collect(), which would wait for seconds. */
void answer_at_once(const struct trace *trace, bool with_stacks,
                    struct running *running) __asm__("__wrap_asking_collect");
void answer_at_once(const struct trace *trace, bool with_stacks, struct running *running)
{
    (void)trace, (void)with_stacks;
    running->question = QUESTION;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_write("in.stf", data, size);
    int job = open("in.stf", O_RDWR | O_CLOEXEC);
    struct flock in_use = {.l_type = F_WRLCK, .l_start = STF_IN_USE_BYTE, .l_len = 1};
    if (fcntl(job, F_OFD_SETLK, &in_use) != 0)
        abort();
    fuzz_run(commands[fuzz_choice(data, size) % VT_COUNT_OF(commands)]);
    close(job);
    return 0;
}
