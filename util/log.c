#include "util/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int log_rank = -1;

void vt_log_set_rank(int rank)
{
    log_rank = rank;
}

static VT_PRINTF(2, 0) void write_line(const char *level, const char *format, va_list arguments)
{
    int saved_errno = errno;
    char line[4096];
    int used = log_rank < 0 ? snprintf(line, sizeof line, "VeriTrace %s: ", level)
                            : snprintf(line, sizeof line, "[%d] VeriTrace %s: ", log_rank, level);
    vsnprintf(line + used, sizeof line - (size_t)used, format, arguments);
    size_t length = strlen(line);
    line[length++] = '\n';
    while (write(STDERR_FILENO, line, length) < 0 && errno == EINTR)
        continue;
    errno = saved_errno;
}

#define DEFINE_LOG_FUNCTION(name, level)      \
    void name(const char *format, ...)        \
    {                                         \
        va_list arguments;                    \
        va_start(arguments, format);          \
        write_line(level, format, arguments); \
        va_end(arguments);                    \
    }

DEFINE_LOG_FUNCTION(vt_log_info, "INFO")
DEFINE_LOG_FUNCTION(vt_log_warn, "WARNING")
DEFINE_LOG_FUNCTION(vt_log_error, "ERROR")
