/* Posts and completions. Each is told to the peers that it concerns, so that they can wait for it
 * in view of the search for deadlocks. The waits hold no lock; the rest need the engine's. */
#ifndef VT_CHECKER_CHECKS_RMA_SIGNALS_H
#define VT_CHECKER_CHECKS_RMA_SIGNALS_H

#include "checker/checks/rma/window.h"

enum checker_signal {
    CHECKER_POST,
    CHECKER_COMPLETION
};

void checker_signals_start(void);

/* From now on that signal is awaited from the members of `group` alone. MPI_GROUP_EMPTY will do. */
void checker_signals_expect(struct checker_window *window, enum checker_signal signal,
                            MPI_Group group);

/* Gives the signal to the peers from which the other one is awaited. */
void checker_signals_give(struct checker_window *window, enum checker_signal signal,
                          int assertions);

void checker_signals_await_posts(struct checker_window *window, const struct pmpi_call *call);

/* Runs MPI_Win_wait or MPI_Win_test on a window that has `members`, and returns its code. */
int checker_signals_await_completions(struct checker_window *window, const struct pmpi_call *call,
                                      int *done);

/* The awaited signals have had their effect in `call`. */
void checker_signals_use(struct checker_window *window, enum checker_signal signal,
                         const struct pmpi_call *call);

#endif
