/* The program's file I/O, for ACTIVITY SYSTEM. */
#ifndef VT_COLLECTOR_SOURCES_SYSCALLS_SYSCALLS_H
#define VT_COLLECTOR_SOURCES_SYSCALLS_SYSCALLS_H

#include "collector/core/interpose/trampoline.h"

#pragma GCC visibility push(hidden)

/* The FILE that a descriptor is open on; 0 if that is no regular file. */
uint32_t descriptors_file(int descriptor);

/* The descriptor is about to mean something else. For signal handlers too. */
void descriptors_forget(int descriptor);

/* These keep vt_thread_in_handler up to date. */
void handlers_start(void);
bool handlers_choose(struct vt_hook *hook);

#pragma GCC visibility pop

#endif
