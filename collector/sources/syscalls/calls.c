/* The C library's functions on files. stdio reaches the kernel by ways that cannot be intercepted,
 * so its functions are recorded themselves. */
#include "collector/core/interpose/imports.h"
#include "collector/core/source.h"
#include "collector/sources/syscalls/syscalls.h"
#include "config/config.h"
#include "config/scan.h"

#include <stdio.h>
#include <string.h>

enum role {
    OPENS,
    READS,
    WRITES,
    USES,
    CLOSES,
    REPLACES /* is not recorded */
};

enum handle {
    DESCRIPTOR,
    STREAM
};

/* How many bytes a call has moved. */
enum amount {
    NO_AMOUNT,
    RESULT,
    INT_RESULT,
    ITEMS,     /* the result times argument `extra` */
    CHARACTER, /* one, unless the result is EOF */
    LINE,      /* the text that is returned */
    TEXT,      /* the first argument, unless the result is EOF */
    POSITIONED /* the result, at the offset in argument `extra` */
};

struct system_call {
    const char *symbols; /* the first is the name in the trace */
    enum role role;
    enum handle handle;
    int position; /* of the handle among the arguments */
    enum amount amount;
    int extra;
};

static const struct system_call table[] = {
    {"open open64 __open_2 __open64_2", OPENS, DESCRIPTOR, 0, NO_AMOUNT, 0},
    {"openat openat64 __openat_2 __openat64_2", OPENS, DESCRIPTOR, 0, NO_AMOUNT, 0},
    {"creat creat64", OPENS, DESCRIPTOR, 0, NO_AMOUNT, 0},
    {"read __read_chk", READS, DESCRIPTOR, 0, RESULT, 0},
    {"readv", READS, DESCRIPTOR, 0, RESULT, 0},
    {"pread pread64 __pread_chk __pread64_chk", READS, DESCRIPTOR, 0, POSITIONED, 3},
    {"preadv preadv64 preadv2 preadv64v2", READS, DESCRIPTOR, 0, POSITIONED, 3},
    {"write", WRITES, DESCRIPTOR, 0, RESULT, 0},
    {"writev", WRITES, DESCRIPTOR, 0, RESULT, 0},
    {"pwrite pwrite64", WRITES, DESCRIPTOR, 0, POSITIONED, 3},
    {"pwritev pwritev64 pwritev2 pwritev64v2", WRITES, DESCRIPTOR, 0, POSITIONED, 3},
    {"lseek lseek64", USES, DESCRIPTOR, 0, NO_AMOUNT, 0},
    {"fsync", USES, DESCRIPTOR, 0, NO_AMOUNT, 0},
    {"fdatasync", USES, DESCRIPTOR, 0, NO_AMOUNT, 0},
    {"ftruncate ftruncate64", USES, DESCRIPTOR, 0, NO_AMOUNT, 0},
    {"close", CLOSES, DESCRIPTOR, 0, NO_AMOUNT, 0},
    {"dup2 dup3", REPLACES, DESCRIPTOR, 1, NO_AMOUNT, 0},
    {"fopen fopen64", OPENS, STREAM, 0, NO_AMOUNT, 0},
    {"freopen freopen64", OPENS, STREAM, 0, NO_AMOUNT, 0},
    {"fread fread_unlocked", READS, STREAM, 3, ITEMS, 1},
    {"fread __fread_chk __fread_unlocked_chk", READS, STREAM, 4, ITEMS, 2},
    {"fgets fgets_unlocked", READS, STREAM, 2, LINE, 0},
    {"fgets __fgets_chk __fgets_unlocked_chk", READS, STREAM, 3, LINE, 0},
    {"fgetc getc", READS, STREAM, 0, CHARACTER, 0},
    {"getline", READS, STREAM, 2, RESULT, 0},
    {"getdelim __getdelim", READS, STREAM, 3, RESULT, 0},
    {"fscanf __isoc99_fscanf __isoc23_fscanf", USES, STREAM, 0, NO_AMOUNT, 0},
    {"fwrite fwrite_unlocked", WRITES, STREAM, 3, ITEMS, 1},
    {"fputs fputs_unlocked", WRITES, STREAM, 1, TEXT, 0},
    {"fputc putc", WRITES, STREAM, 1, CHARACTER, 0},
    {"fprintf __fprintf_chk vfprintf __vfprintf_chk", WRITES, STREAM, 0, INT_RESULT, 0},
    {"fseek fseeko fseeko64", USES, STREAM, 0, NO_AMOUNT, 0},
    {"fflush", USES, STREAM, 0, NO_AMOUNT, 0},
    {"fclose", CLOSES, STREAM, 0, NO_AMOUNT, 0},
    {"pclose", REPLACES, STREAM, 0, NO_AMOUNT, 0}};

enum note {
    FILE_ID,
    EXTRA
};

static int descriptor_of(const struct system_call *what, uintptr_t handle)
{
    if (what->handle == DESCRIPTOR)
        return (int)handle;
    return handle != 0 ? fileno_unlocked((FILE *)handle) : -1;
}

static bool begin(struct vt_call *call)
{
    const struct system_call *what = call->hook->detail;
    if (what->role == OPENS)
        return vt_thread_in_program() && vt_call_enter(call);
    int descriptor = descriptor_of(what, vt_argument(call, what->position));
    bool is_recorded = what->role != REPLACES && vt_thread_in_program();
    call->notes[FILE_ID] = is_recorded ? descriptors_file(descriptor) : 0;
    call->notes[EXTRA] = vt_argument(call, what->extra);
    if (what->role == CLOSES || what->role == REPLACES)
        descriptors_forget(descriptor);
    return call->notes[FILE_ID] != 0 && vt_call_enter(call);
}

/* Negative for a failure. */
static int64_t bytes_moved(enum amount amount, uintptr_t result, uintptr_t extra)
{
    switch (amount) {
    case RESULT:
    case POSITIONED:
        return (int64_t)result;
    case INT_RESULT:
        return (int)result;
    case ITEMS:
        return (int64_t)(result * extra);
    case CHARACTER:
        return (int)result == EOF ? -1 : 1;
    case LINE:
        return result != 0 ? (int64_t)strlen((const char *)result) : -1;
    case TEXT:
        return (int)result == EOF ? -1 : (int64_t)strlen((const char *)extra);
    default:
        return -1;
    }
}

static void end(struct vt_call *call, uintptr_t *result)
{
    const struct system_call *what = call->hook->detail;
    if (what->role == OPENS)
        descriptors_forget(descriptor_of(what, *result));
    int64_t bytes = bytes_moved(what->amount, *result, call->notes[EXTRA]);
    if (bytes >= 0 && call->thread != NULL)
        VT_RECORD(call->thread, STF_IO, (int64_t)call->notes[FILE_ID],
                  what->role == READS ? STF_READ : STF_WRITE, bytes, 0,
                  what->amount == POSITIONED ? (int64_t)call->notes[EXTRA] : -1);
}

static bool lists(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; length > 0 && (at = strstr(at, word)) != NULL; at++) {
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    }
    return false;
}

static bool choose(const struct vt_image *importer, struct vt_hook *hook)
{
    static const struct vt_hook_kind kind = {.begin = begin, .end = end};
    static char names[VT_COUNT_OF(table)][16];
    if (vt_image_function(importer, hook->name) != NULL)
        return false;
    for (size_t i = 0; i < VT_COUNT_OF(table); i++) {
        if (!lists(table[i].symbols, hook->name))
            continue;
        memcpy(names[i], table[i].symbols, strcspn(table[i].symbols, " "));
        *hook = (struct vt_hook){NULL, &kind, STF_SYSTEM_CLASS, names[i], .detail = &table[i]};
        return true;
    }
    return handlers_choose(hook);
}

/* The class is off unless a rule names it: a pattern that happens to match is not enough. */
static bool is_wanted(void)
{
    const vt_state_rules *rules = &vt_config()->states;
    bool wanted = false;
    for (size_t i = 0; i < rules->count; i++) {
        const struct vt_state_rule *rule = &rules->items[i];
        bool shows = rule->effect.visibility != VT_HIDDEN;
        if (rule->part == VT_STATE_CLASS && vt_same_word(rule->pattern, STF_SYSTEM_CLASS))
            wanted = shows || (wanted && rule->caller != NULL);
        else if (rule->part == VT_STATE_WHOLE)
            wanted |= shows && vt_pattern_match(STF_SYSTEM_CLASS ":**", rule->pattern);
    }
    return wanted;
}

static void start(const struct vt_process *process)
{
    static const struct vt_import_rule rule = {NULL, choose, false};
    if (is_wanted() && vt_imports_add_for("ACTIVITY SYSTEM", &rule, process->rank))
        handlers_start();
}

const struct vt_source vt_syscalls_source = {.start = start};
