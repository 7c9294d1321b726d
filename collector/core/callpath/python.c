#include "collector/core/callpath/python.h"

#include "collector/core/callpath/python_frames.h"
#include "collector/core/streams/id_cache.h"
#include "config/config.h"
#include "util/log.h"
#include "util/script_lines.h"

#include <errno.h>
#include <string.h>

enum {
    LEFT_OUT = VT_MOST_SCRIPT_LINES + 1,
    NO_ROOM
};

static const char *obstacle;
static struct vt_id_cache numbers;

bool vt_python_start(void)
{
    if (!vt_config()->python_lines)
        return false;
    int saved_errno = errno;
    obstacle = vt_python_find_interpreter();
    errno = saved_errno;
    return obstacle == NULL;
}

void vt_python_report(void)
{
    if (obstacle != NULL)
        vt_log_warn("PYTHON-LINES does nothing: %s", obstacle);
}

/* A folder of examples may be called mpi4py too. */
static bool is_in_mpi4py(const char *file)
{
    return strstr(file, "-packages/mpi4py/") != NULL || strstr(file, "/mpi4py/util/") != NULL ||
           strstr(file, "/mpi4py/futures/") != NULL;
}

/* The last two are frames that the interpreter puts between those of the program. */
static bool is_machinery(const char *file)
{
    return is_in_mpi4py(file) || strstr(file, "<frozen ") == file ||
           strcmp(basename(file), "runpy.py") == 0 || strcmp(file, "<shim>") == 0 ||
           strcmp(file, "__init__") == 0;
}

static VT_COLD uint32_t add_line(const void *frame)
{
    struct vt_python_place place;
    vt_python_describe_frame(frame, &place);
    if (is_machinery(place.file))
        return LEFT_OUT;
    int saved_errno = errno;
    uint32_t number = vt_script_line_add(
        &(struct vt_script_line){"Python", place.function, place.file, place.line});
    static bool warned;
    if (number == 0 && !__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
        vt_log_warn("PYTHON-LINES has no room for more lines; new ones show mpi4py's code instead");
    errno = saved_errno;
    return number != 0 ? number : NO_ROOM;
}

int vt_python_stack(const void **lines, int most)
{
    int count = 0;
    for (const void *frame = vt_python_innermost_frame(); frame != NULL && count < most;
         frame = vt_python_outer_frame(frame)) {
        uint64_t key = vt_python_frame_key(frame);
        uint32_t number = key != 0 ? vt_id_cache_get(&numbers, key) : LEFT_OUT;
        if (VT_UNLIKELY(number == 0))
            number = vt_id_cache_put(&numbers, key, add_line(frame));
        if (number == NO_ROOM)
            break;
        if (number != LEFT_OUT)
            lines[count++] = vt_script_line(number);
    }
    return count;
}

const void *vt_python_caller(const void *native)
{
    const void *line;
    return vt_python_stack(&line, 1) == 1 ? line : native;
}
