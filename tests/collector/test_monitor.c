#include "collector/core/monitor.h"
#include "tests/harness/unit.h"

#include <stdatomic.h>

enum {
    TASKS = 40
};

static atomic_int runs;

static void run_once(void)
{
    runs++;
    vt_monitor_set_pause(1e6);
}

START_TEST(every_task_runs)
{
    for (int i = 0; i < TASKS; i++)
        vt_monitor_add(run_once, 0);
    vt_monitor_start();
    vt_monitor_stop(); /* it makes one round in any case */
    ck_assert_int_eq(runs, TASKS);
}
END_TEST

int main(void)
{
    return UNIT_RUN("monitor", every_task_runs);
}
