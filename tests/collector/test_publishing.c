/* Jobs that write a report under one name at the same moment each keep their last one. */
#include "collector/core/files/kept_file.h"
#include "tests/harness/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
int __real_rename(const char *from, const char *to);
int __real_link(const char *from, const char *to);
int __real_renameat2(int from_at, const char *from, int to_at, const char *to, unsigned flags);

static bool can_exchange;
static int steps_left; /* until the other job comes in between */

static void publish(const char *run, int version)
{
    FILE *file = fopen(run, "wx");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "%s %d", run, version);
    fclose(file);
    ck_assert(vt_publish_file(run, "report", run));
    unlink(run);
}

static void step(void)
{
    if (--steps_left == 0)
        publish("other", 1);
}

int __wrap_rename(const char *from, const char *to)
{
    step();
    return __real_rename(from, to);
}

int __wrap_link(const char *from, const char *to)
{
    step();
    return __real_link(from, to);
}

int __wrap_renameat2(int from_at, const char *from, int to_at, const char *to, unsigned flags)
{
    step();
    errno = EINVAL;
    return can_exchange ? __real_renameat2(from_at, from, to_at, to, flags) : -1;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Removes the files, and returns their texts in one. */
static const char *take_files(void)
{
    static char all[256];
    size_t used = 0;
    glob_t files;
    ck_assert_int_eq(access("report", F_OK), 0);
    ck_assert_int_eq(glob("*", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *name = files.gl_pathv[i];
        ck_assert_msg(strcmp(name, "report") == 0 || strstr(name, "report.old-") == name, "%s",
                      name);
        int file = open(name, O_RDONLY);
        used += (size_t)read(file, all + used, 32);
        close(file);
        unlink(name);
    }
    globfree(&files);
    all[used] = '\0';
    return all;
}

static void interleave(void)
{
    char folder[] = "publishing-XXXXXX";
    ck_assert_int_eq(chdir(mkdtemp(folder)), 0);
    for (int at = 1; steps_left <= 0; at++) {
        publish("earlier", 1);
        steps_left = at;
        publish("ours", 1);
        publish("ours", 2);
        const char *all = take_files();
        ck_assert_msg(strstr(all, "earlier 1") && strstr(all, "ours 2"), "%d: %s", at, all);
        if (steps_left > 0)
            ck_assert_str_eq(all, "ours 2earlier 1");
        else
            ck_assert_msg(strstr(all, "other 1") != NULL, "%d: %s", at, all);
    }
    ck_assert(chdir("..") == 0 && rmdir(folder) == 0);
}

START_TEST(another_job_comes_before_each_step)
{
    can_exchange = true;
    interleave();
}
END_TEST

START_TEST(the_same_on_a_network_file_system)
{
    interleave();
}
END_TEST

int main(void)
{
    return UNIT_RUN("publishing", another_job_comes_before_each_step,
                    the_same_on_a_network_file_system);
}
