/* The types of the options that hold one value. */
#include "config/option.h"
#include "config/scan.h"
#include "util/compiler.h"
#include "util/rank_list.h"

#include <string.h>

#define LARGEST_NUMBER 9e15 /* doubles count exactly up to here */

static bool in_range(const struct vt_option *option, double value)
{
    return value >= option->min && value <= (option->max != 0 ? option->max : LARGEST_NUMBER);
}

static bool parse_switch(const struct vt_option *option, const char *text, void *field)
{
    (void)option;
    return vt_scan_switch(text, field);
}

static bool parse_bytes(const struct vt_option *option, const char *text, void *field)
{
    double value = 0;
    if (!vt_scan_bytes(&text, &value) || *text != '\0' || !in_range(option, value))
        return false;
    *(int64_t *)field = (int64_t)value;
    return true;
}

/* Intel's guide puts size suffixes on counts too. */
static bool parse_number(const struct vt_option *option, const char *text, void *field)
{
    const char *rest = text;
    double value = 0;
    return vt_scan_bytes(&rest, &value) && in_range(option, value) &&
           value == (double)(int64_t)value && parse_bytes(option, text, field);
}

static bool parse_level(const struct vt_option *option, const char *text, void *field)
{
    bool on = false;
    if (!vt_scan_switch(text, &on))
        return parse_number(option, text, field);
    *(int64_t *)field = on;
    return true;
}

/* A number is the size of Intel's hash table; ours grows as needed. */
static bool parse_statistics(const struct vt_option *option, const char *text, void *field)
{
    int64_t level = 0;
    if (!parse_level(option, text, &level))
        return false;
    *(bool *)field = level != 0;
    return true;
}

static bool parse_time(const struct vt_option *option, const char *text, void *field)
{
    double value = 0;
    const double rounding = 1 + 1e-12; /* 100 * 1e-6 is less than 1e-4 */
    if (!vt_scan_time(&text, &value) || *text != '\0' ||
        !(in_range(option, value) || in_range(option, value * rounding)))
        return false;
    *(double *)field = value;
    return true;
}

static bool parse_text(const struct vt_option *option, const char *text, void *field)
{
    (void)option;
    if (*text == '\0')
        return false;
    *(const char **)field = text;
    return true;
}

static const char *doubt_path(const char *path)
{
    if (strncmp(path, u8"\u201c", strlen(u8"\u201c")) == 0 ||
        strncmp(path, u8"\u2018", strlen(u8"\u2018")) == 0)
        return "keeps its curly quotes as part of the name; use straight ones";
    if (path[0] == '~' || path[0] == '$' || strstr(path, "/$"))
        return "is taken literally: only a shell expands ~ and $";
    return NULL;
}

static bool parse_format(const struct vt_option *option, const char *text, void *field)
{
    (void)option;
    enum vt_logfile_format *format = field;
    if (vt_same_word(text, "STF"))
        *format = VT_FORMAT_STF;
    else if (vt_same_word(text, "SINGLESTF") || vt_same_word(text, "STFSINGLE"))
        *format = VT_FORMAT_SINGLESTF;
    else if (vt_same_word(text, "ASCII"))
        *format = VT_FORMAT_ASCII;
    else
        return false;
    return true;
}

static bool parse_compression(const struct vt_option *option, const char *text, void *field)
{
    (void)option;
    static const char *const names[] = {[VT_COMPRESSION_BEST] = "best",
                                        [VT_COMPRESSION_ZSTD] = "zstd",
                                        [VT_COMPRESSION_ZLIB] = "zlib",
                                        [VT_COMPRESSION_NONE] = "none"};
    for (size_t i = 0; i < VT_COUNT_OF(names); i++) {
        if (vt_same_word(text, names[i])) {
            *(enum vt_compression *)field = (enum vt_compression)i;
            return true;
        }
    }
    return false;
}

static bool parse_levels(const struct vt_option *option, const char *text, void *field)
{
    (void)option;
    bool on = false;
    struct vt_pctrace pctrace = {{.depth = VT_LEVELS_WHOLE}, vt_same_word(text, "auto")};
    if (vt_scan_switch(text, &on))
        pctrace.levels.depth = on;
    else if (!pctrace.is_automatic && !vt_scan_levels(text, &pctrace.levels))
        return false;
    *(struct vt_pctrace *)field = pctrace;
    return true;
}

static bool parse_signals(const struct vt_option *option, const char *text, void *field)
{
    if (vt_same_word(text, "none") || vt_same_word(text, "off")) {
        *(const char **)field = "";
        return true;
    }
    if (vt_same_word(text, "all") || vt_same_word(text, "on"))
        text = "1:N";
    return vt_triplets_valid(text) && parse_text(option, text, field);
}

static bool parse_windows(const struct vt_option *option, const char *text, void *field)
{
    const char *rest = text;
    double from = 0;
    double to = 0;
    while (vt_windows_next(&rest, &from, &to))
        continue;
    return *rest == '\0' && parse_text(option, text, field);
}

const struct vt_option_type vt_type_switch = {"[on|off]", "on or off", .alone = "on",
                                              .parse = parse_switch};
const struct vt_option_type vt_type_statistics = {"[on|off]", "on or off", .alone = "on",
                                                  .parse = parse_statistics};
const struct vt_option_type vt_type_number = {"N", "a whole number", .parse = parse_number};
const struct vt_option_type vt_type_level = {"[LEVEL]", "on, off or a whole number", .alone = "on",
                                             .parse = parse_level};
const struct vt_option_type vt_type_bytes = {"BYTES", "a size such as 64KB or 2MB",
                                             .parse = parse_bytes};
const struct vt_option_type vt_type_time = {"TIME", "a time such as 20s or 1m+30s",
                                            .parse = parse_time};
const struct vt_option_type vt_type_file = {"FILE", "one file name, in quotes if it has spaces",
                                            .is_text = true, .parse = parse_text,
                                            .doubt = doubt_path};
const struct vt_option_type vt_type_directory = {"DIR", "one directory, in quotes if it has spaces",
                                                 .is_text = true, .parse = parse_text,
                                                 .doubt = doubt_path};
const struct vt_option_type vt_type_name = {"NAME", "one name, in quotes if it has spaces",
                                            .is_text = true, .parse = parse_text};
const struct vt_option_type vt_type_format = {
    "STF|SINGLESTF|ASCII", "STF, SINGLESTF, STFSINGLE or ASCII", .parse = parse_format};
const struct vt_option_type vt_type_compression = {
    "best|zstd|zlib|none", "best, zstd, zlib or none", .parse = parse_compression};
const struct vt_option_type vt_type_levels = {
    "[LEVELS]", "on, off, N or SKIP:N, each number from 0 to 1024, or auto", .alone = "on",
    .parse = parse_levels};
const struct vt_option_type vt_type_signals = {
    "TRIPLETS", "all, none, or signal numbers such as 2,11,13:15", .parse = parse_signals};
const struct vt_option_type vt_type_windows = {
    "FROM:TO,...", "pairs of times such as 1s:5s,1m:2m, each ending after it starts",
    .parse = parse_windows};
