/* A little shared memory through which the ranks of one host avoid saying the same thing twice.
 * Without it, every process takes itself to be alone. Usable in signal handlers. */
#ifndef VT_CHECKER_ENGINE_REPORT_HOST_STATE_H
#define VT_CHECKER_ENGINE_REPORT_HOST_STATE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* `job` is a random number that all ranks share. Once all have opened it, remove its name,
 * so that nothing is left behind however the job ends. */
void checker_host_state_open(uint64_t job);
void checker_host_state_remove_name(uint64_t job);

/* True for the first process of the host that asks with this fingerprint. */
bool checker_host_state_claim(uint64_t fingerprint);

enum checker_notice {
    CHECKER_NOTICE_STOPPING = 1,  /* a rank has stopped, and its report may not be printed yet */
    CHECKER_NOTICE_CLOSING = 2,   /* a rank that is about to die prints the summary */
    CHECKER_NOTICE_CLOSED = 4,    /* all has been said: the launcher is ending the job */
    CHECKER_NOTICE_COLLECTED = 8, /* the last report files are being written */
    CHECKER_NOTICE_SHORTAGE = 16  /* a rank has said that it is out of memory */
};

/* Returns whether the notice is new. */
bool checker_host_state_post(enum checker_notice notice);
bool checker_host_state_shows(enum checker_notice notice);

/* Returns once every other process of the host has ended, or has called this too. */
void checker_host_state_await_others(void);

/* Behind the state's own bytes, its file has room for checker/engine/report/saved.c. The first
 * function gives the descriptor, or -1, once no other process has it. */
int checker_host_state_lock(void);
void checker_host_state_unlock(void);
off_t checker_host_state_size(void);

#endif
