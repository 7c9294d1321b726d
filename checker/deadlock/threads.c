#include "checker/deadlock/threads.h"

#include "util/map.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

static struct vt_map before_init, of_mpi;

static bool list_threads(struct vt_map *threads)
{
    DIR *folder = opendir("/proc/self/task");
    if (!folder)
        return false;
    bool complete = true;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        if (entry->d_name[0] != '.')
            complete &= vt_map_put_number(threads, strtoull(entry->d_name, NULL, 10), 1);
    }
    closedir(folder);
    return complete;
}

void checker_threads_before_init(void)
{
    int saved = errno;
    list_threads(&before_init);
    errno = saved;
}

static bool read_file(uint64_t thread, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", (int)thread, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, text, size - 1);
    if (file >= 0)
        close(file);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

void checker_threads_after_init(void)
{
    int saved = errno;
    struct vt_map now = {0};
    list_threads(&now);
    for (size_t i = 0; before_init.count > 0 && i < now.capacity; i++) {
        if (now.entries[i].number != 0 && !vt_map_find(&before_init, now.entries[i].key))
            vt_map_put_number(&of_mpi, now.entries[i].key, 1);
    }
    vt_map_clear(&now);
    vt_map_clear(&before_init);
    errno = saved;
}

static bool is_parked(uint64_t thread, const struct vt_map *threads, const void *lock)
{
    char text[256];
    if (!read_file(thread, "syscall", text, sizeof text))
        return false;
    uint64_t words[5]; /* the call's number; then address, operation, value, time limit */
    char *next = text;
    for (size_t i = 0; i < sizeof words / sizeof words[0]; i++)
        words[i] = strtoull(next, &next, 0);
    uint64_t operation = words[2] & (uint32_t)FUTEX_CMD_MASK;
    /* pthread_join() waits on a shared futex, for as long as that holds the other thread's id. */
    return words[0] == SYS_futex && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET) &&
           words[4] == 0 && words[1] != (uintptr_t)lock &&
           ((words[2] & FUTEX_PRIVATE_FLAG) != 0 || vt_map_find(threads, (uint32_t)words[3]));
}

/* The file holds the time on a CPU in ns, the time in a run queue, and the number of turns. */
static bool add_usage(struct checker_threads *survey, uint64_t thread)
{
    char text[128];
    if (!read_file(thread, "schedstat", text, sizeof text))
        return false;
    uint64_t nanoseconds = strtoull(text, NULL, 10);
    survey->cpu_seconds += (double)nanoseconds * 1e-9;
    survey->wakeups += vt_hash_text(thread, text);
    return nanoseconds > 0;
}

/* Its handler may wake a thread. */
static bool alarm_is_set(void)
{
    struct itimerval timer;
    return getitimer(ITIMER_REAL, &timer) == 0 && timerisset(&timer.it_value);
}

struct checker_threads checker_threads_survey(bool (*is_waiting)(int thread), const void *lock)
{
    int saved = errno;
    struct vt_map threads = {0};
    struct checker_threads survey = {.parked = list_threads(&threads)};
    for (size_t i = 0; i < threads.capacity; i++) {
        uint64_t thread = threads.entries[i].key;
        if (threads.entries[i].number == 0 || vt_map_find(&of_mpi, thread) ||
            is_waiting((int)thread))
            continue;
        survey.parked = survey.parked && !alarm_is_set() && is_parked(thread, &threads, lock);
        survey.parked &= add_usage(&survey, thread);
    }
    vt_map_clear(&threads);
    errno = saved;
    return survey;
}
