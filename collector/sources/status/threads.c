#include "collector/sources/status/threads.h"

#include "collector/core/callpath/sites.h"
#include "collector/core/events/filter.h"
#include "collector/core/events/record.h"
#include "collector/core/interpose/imports.h"
#include "collector/core/streams/definitions.h"
#include "collector/sources/status/activity.h"
#include "stf/question.h"
#include "util/array.h"
#include "util/clock.h"
#include "util/maps.h"
#include "util/modules.h"
#include "util/process_state.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* After these, a thread gets no stack: each costs the rank some time, and the asker too. */
#define SECONDS_FOR_STACKS 0.8
enum {
    MOST_STACKS = 8
};

struct thread {
    pid_t tid;
    int64_t cpu_ns;
    bool is_programs;
    uint32_t site;
    uint64_t ticks;
    struct vt_activity activity;
};

/* A thread belongs to the code that it was started in. Ours have only the C library's frames. Where
 * a path is cut inside MPI, the thread is MPI's own unless it has called MPI. */
static bool is_programs(pid_t tid, const struct vt_walk *walk)
{
    bool is_cut = walk->end != VT_PATH_WHOLE;
    if (tid == getpid() || (is_cut && vt_thread_is_registered(tid)) || !vt_modules_hold())
        return true;
    const void *outermost = walk->count > 0 ? walk->returns[walk->count - 1] : NULL;
    const char *module = outermost ? vt_module_at(outermost).name : NULL;
    bool is_mpis = module && vt_image_is_of_mpi(&(struct vt_image){.name = basename(module)});
    bool found = !is_mpis && (is_cut || (module != NULL && !vt_is_in_c_library(outermost)));
    vt_modules_release();
    return found;
}

static uint32_t define_stack(const struct vt_walk *walk)
{
    if (!vt_modules_hold())
        return 0;
    bool was_named = false;
    uint32_t site = vt_define_walk(walk, true, &was_named);
    vt_modules_release();
    return site;
}

static void look_at_all(struct thread *threads, size_t count, struct vt_walk *walk)
{
    struct vt_thread_image image = {.memory = open(VT_PROC_SELF("mem"), O_RDONLY | O_CLOEXEC)};
    double deadline = vt_clock_seconds() + SECONDS_FOR_STACKS;
    int stacks = 0;
    for (struct thread *thread = threads; thread < threads + count; thread++) {
        bool has_time = stacks < MOST_STACKS && vt_clock_seconds() < deadline;
        vt_activity_of(getpid(), thread->tid, image, has_time, &thread->activity, walk);
        thread->ticks = vt_clock_sample().ticks;
        thread->is_programs = is_programs(thread->tid, walk);
        /* The trace has the path of an MPI call already, unless a filter hides the call. */
        if (has_time && thread->is_programs &&
            (thread->activity.kind != STF_IN_MPI || vt_filter_leaves_out_events()) &&
            (thread->activity.kind != STF_IDLE || thread->tid == getpid())) {
            thread->site = define_stack(walk);
            stacks++;
        }
    }
    if (image.memory >= 0)
        close(image.memory);
}

void vt_status_define_threads(uint32_t question, int rank)
{
    VT_ARRAY(struct thread) threads = {0};
    struct vt_walk *walk = malloc(sizeof *walk);
    DIR *list = opendir("/proc/self/task");
    bool has_all = walk != NULL && list != NULL;
    for (const struct dirent *entry; has_all && (entry = readdir(list)) != NULL;) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && tid != gettid() && (tid != getpid() || !vt_main_thread_has_ended()))
            has_all =
                VT_ARRAY_PUSH(&threads, (struct thread){tid, .cpu_ns = vt_thread_cpu_ns(tid)});
    }
    if (list != NULL)
        closedir(list);
    if (has_all)
        look_at_all(threads.items, threads.count, walk);
    for (size_t i = 0; has_all && i < threads.count; i++) {
        struct thread *thread = &threads.items[i];
        /* Threads that wake each other can all be asleep when they are looked at in turn. */
        if (thread->activity.kind == STF_IDLE && vt_thread_cpu_ns(thread->tid) != thread->cpu_ns)
            thread->activity.kind = STF_BLOCKED;
        if (thread->is_programs)
            VT_DEFINE(STF_STATUS, thread->activity.detail, question, rank, thread->tid,
                      thread->activity.kind, thread->site, (int64_t)thread->ticks);
    }
    free(threads.items);
    free(walk);
}

/* Ranks map the same files, so this one's tables serve for another's stack. */
typedef VT_ARRAY(struct vt_mapping) code_list;

struct code_maps {
    code_list own, other;
};

static bool add_code(const struct vt_mapping *mapping, void *list)
{
    return mapping->permissions[2] != 'x' || VT_ARRAY_PUSH((code_list *)list, *mapping);
}

static uintptr_t own_address(uintptr_t address, void *context)
{
    const struct code_maps *maps = context;
    for (size_t i = 0; i < maps->other.count; i++) {
        const struct vt_mapping *other = &maps->other.items[i];
        for (size_t k = 0; address >= other->start && address < other->end && k < maps->own.count;
             k++) {
            const struct vt_mapping *own = &maps->own.items[k];
            uint64_t place = address - other->start + other->offset - own->offset;
            bool is_same = other->inode != 0 ? own->inode == other->inode
                                             : own->inode == 0 && own->end - own->start ==
                                                                      other->end - other->start;
            if (is_same && place < own->end - own->start)
                return own->start + place;
        }
    }
    return 0;
}

/* This needs the right to debug it, which many systems give a process over its user's others. */
static uint32_t stack_of_stopped(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", (int)pid);
    struct code_maps maps = {0};
    struct vt_thread_image image = {
        .memory = open(path, O_RDONLY | O_CLOEXEC), .own_address = own_address, .context = &maps};
    struct vt_walk *walk = malloc(sizeof *walk);
    uint32_t site = 0;
    if (image.memory >= 0 && walk != NULL && vt_maps_visit(0, add_code, &maps.own) &&
        vt_maps_visit(pid, add_code, &maps.other)) {
        struct vt_activity activity;
        vt_activity_of(pid, pid, image, false, &activity, walk);
        site = activity.kind != STF_IN_MPI ? define_stack(walk) : 0;
    }
    if (image.memory >= 0)
        close(image.memory);
    free(walk);
    free(maps.own.items);
    free(maps.other.items);
    return site;
}

void vt_status_define_other(uint32_t question, int rank, pid_t pid)
{
    enum vt_process_state state = vt_process_state(pid);
    bool is_stopped = state == VT_PROCESS_STOPPED;
    uint32_t site = is_stopped && question & STF_ASKS_FOR_STACKS ? stack_of_stopped(pid) : 0;
    if (state != VT_PROCESS_ALIVE)
        VT_DEFINE(STF_STATUS, NULL, question, rank, pid,
                  is_stopped ? STF_PROCESS_STOPPED : STF_PROCESS_DEAD, site,
                  (int64_t)vt_clock_sample().ticks);
}
