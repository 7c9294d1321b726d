/* The kinds of waits, and of the calls in which they happen. docs/waits.md defines the terms. */
#ifndef VT_ANALYZER_WAITS_WAIT_KIND_H
#define VT_ANALYZER_WAITS_WAIT_KIND_H

#include "analyzer/model/operation.h"

/* X(name, text) */
#define WAIT_KINDS(X)                     \
    X(LATE_SENDER, "late_sender")         \
    X(LATE_POST, "late_post")             \
    X(EARLY_WAIT, "early_wait")           \
    X(LOCK_CONTENTION, "lock_contention") \
    X(LATE_RECEIVER, "late_receiver")     \
    X(WAIT_AT_BARRIER, "wait_at_barrier") \
    X(WAIT_AT_NXN, "wait_at_nxn")         \
    X(EARLY_REDUCE, "early_reduce")       \
    X(LATE_BROADCAST, "late_broadcast")   \
    X(EARLY_SCAN, "early_scan")           \
    X(WAIT_AT_CREATE, "wait_at_create")   \
    X(WAIT_AT_FENCE, "wait_at_fence")     \
    X(WAIT_AT_FREE, "wait_at_free")       \
    X(WAIT_AT_IO, "wait_at_io")           \
    X(NEVER_RETURNED, "never_returned")

#define AS_WAIT_KIND(name, text) name,
enum wait_kind {
    WAIT_KINDS(AS_WAIT_KIND) WAIT_KIND_COUNT
};
#undef AS_WAIT_KIND

#endif
