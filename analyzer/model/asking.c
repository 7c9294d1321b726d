#include "analyzer/model/asking.h"

#include "stf/live_file.h"
#include "stf/names.h"
#include "stf/question.h"
#include "util/clock.h"
#include "util/must.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATIENCE_SECONDS 3.5
#define PATIENCE_WITHOUT_LOCK 2.0 /* for a job that has probably been killed */
#define ABANDONED_SECONDS 3.8     /* a question this old has lost its asker */

enum {
    PAUSE_US = 20000
};

bool asking_add_copy(stf_snapshot *snapshot, const char *path, const char *name)
{
    FILE *in = fopen(path, "re");
    struct stat status;
    bool is_readable = in != NULL && fstat(fileno(in), &status) == 0;
    if (is_readable) {
        struct stf_file copy = {.path = must_format("%s", name),
                                .descriptor = -1,
                                .content = must_allocate((size_t)status.st_size, 1),
                                .ours = true};
        copy.size = fread(copy.content, 1, (size_t)status.st_size, in);
        MUST_PUSH(snapshot, copy);
    }
    if (in != NULL)
        fclose(in);
    return is_readable;
}

static bool is_interrupted(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
           sigismember(&pending, SIGHUP);
}

static double age_of(const struct stat *file)
{
    return (double)(vt_clock_ns(CLOCK_REALTIME) - file->st_mtim.tv_nsec) * 1e-9 -
           (double)file->st_mtim.tv_sec;
}

/* Askers take turns. */
static bool post(const char *path, uint32_t id)
{
    char text[16];
    snprintf(text, sizeof text, "%08" PRIx32, id);
    uint32_t other = 0;
    for (double since = 0; symlink(text, path) != 0; usleep(PAUSE_US)) {
        struct stat status;
        if (errno != EEXIST || is_interrupted())
            return false;
        if (since == 0 || stf_question_read(path) != other) {
            other = stf_question_read(path);
            since = vt_clock_seconds();
        }
        bool is_abandoned = vt_clock_seconds() - since > ABANDONED_SECONDS ||
                            (lstat(path, &status) == 0 && age_of(&status) > ABANDONED_SECONDS);
        if (is_abandoned && unlink(path) != 0 && errno != ENOENT)
            return false;
    }
    return true;
}

/* Returns how many of the awaited ranks it is about. They are alive, even if they were too busy to
 * answer, unless a STATUS record says otherwise. */
static size_t take_answer(const struct trace *trace, const char *path, const char *node,
                          struct running *running, bool *is_awaited)
{
    size_t found = 0;
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    for (struct stf_live_place place = {0}; stf_live_file_next(descriptor, &place);) {
        if (place.header.rank < running->ranks && is_awaited[place.header.rank]) {
            is_awaited[place.header.rank] = false;
            running->lives[place.header.rank] = PROCESS_ALIVE;
            found++;
        }
    }
    if (descriptor >= 0)
        close(descriptor);
    char *name = must_format("%s.%08" PRIx32 ".live.%s", trace->path,
                             (uint32_t)trace->archive->index.run, node);
    if (found > 0)
        asking_add_copy(&running->snapshot, path, name);
    free(name);
    unlink(path);
    return found;
}

static size_t take_answers(const struct trace *trace, const char *index, struct running *running,
                           bool *is_awaited)
{
    char path[PATH_MAX];
    stf_answer_path(index, trace->archive->index.run, running->question, 0, path);
    char *name = basename(path);
    size_t length = strlen(name) - 1;
    size_t found = 0;
    DIR *folder = stf_open_folder_of(index);
    for (const struct dirent *entry; folder != NULL && (entry = readdir(folder)) != NULL;) {
        const char *node = entry->d_name + length;
        if (strncmp(entry->d_name, name, length) != 0 || *node == '\0' ||
            node[strspn(node, "0123456789")] != '\0')
            continue;
        char *answer = must_format("%.*s%s", (int)(name - path), path, entry->d_name);
        found += take_answer(trace, answer, node, running, is_awaited);
        free(answer);
    }
    if (folder != NULL)
        closedir(folder);
    return found;
}

static void await_answers(const struct trace *trace, const char *index, struct running *running)
{
    bool *is_awaited = must_allocate(running->ranks, sizeof *is_awaited);
    size_t left = 0;
    bool is_alive = running->holds_lock;
    for (size_t rank = 0; rank < running->ranks; rank++) {
        is_awaited[rank] =
            running->lives[rank] == PROCESS_ALIVE || running->lives[rank] == PROCESS_SILENT;
        is_alive |= running->lives[rank] == PROCESS_ALIVE;
        left += is_awaited[rank];
    }
    double start = vt_clock_seconds();
    while (left > 0 && !is_interrupted() &&
           vt_clock_seconds() - start < (is_alive ? PATIENCE_SECONDS : PATIENCE_WITHOUT_LOCK)) {
        usleep(PAUSE_US);
        left -= take_answers(trace, index, running, is_awaited);
        is_alive |= running->snapshot.count > 0;
    }
    free(is_awaited);
}

/* A signal takes effect once the link is gone. */
void asking_collect(const struct trace *trace, bool with_stacks, struct running *running)
{
    uint32_t id = (uint32_t)getpid();
    (void)!getrandom(&id, sizeof id, 0);
    id = (id >> 2 << 1) | 2 | (with_stacks ? STF_ASKS_FOR_STACKS : 0);
    char *linked = stf_name_behind_link(trace->path);
    const char *index = linked ? linked : trace->path;
    sigset_t held, before;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    if (stf_question_path(index, trace->archive->index.run, path) && post(path, id)) {
        running->question = id;
        await_answers(trace, index, running);
        if (stf_question_read(path) == id)
            unlink(path);
    } else {
        running->why_not_asked = must_format("cannot write to its folder: %s", strerror(errno));
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    free(linked);
}
