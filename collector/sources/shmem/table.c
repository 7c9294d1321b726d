/* The functions of OpenSHMEM 1.4, each named shmem_[ctx_][TYPE_]OPERATION[SIZE][_nbi]. */
#include "collector/sources/shmem/shmem.h"
#include "stf/records.h"
#include "util/compiler.h"

#include <stddef.h>
#include <string.h>

/* Parameters, after the context:
 *   n  number of elements, size_t    v  a value of TYPE      s  first of the active set's three
 *   i  number of elements, int       p  target PE, or root   .  any other */
static const struct operation {
    const char *name, *parameters;
    uint8_t family, subtype;
} operations[] = {{"put", "..np", SHMEM_RMA, STF_PUT},
                  {"iput", "....np", SHMEM_RMA, STF_PUT},
                  {"p", ".vp", SHMEM_RMA, STF_PUT},
                  {"get", "..np", SHMEM_RMA, STF_GET},
                  {"iget", "....np", SHMEM_RMA, STF_GET},
                  {"g", ".p", SHMEM_RMA, STF_GET},
                  {"atomic_fetch", ".p", SHMEM_RMA, STF_GET},
                  {"fetch", ".p", SHMEM_RMA, STF_GET},
                  {"atomic_set", ".vp", SHMEM_RMA, STF_ACCUMULATE},
                  {"set", ".vp", SHMEM_RMA, STF_ACCUMULATE},
                  {"atomic_add", ".vp", SHMEM_RMA, STF_ACCUMULATE},
                  {"add", ".vp", SHMEM_RMA, STF_ACCUMULATE},
                  {"atomic_inc", ".p", SHMEM_RMA, STF_ACCUMULATE},
                  {"inc", ".p", SHMEM_RMA, STF_ACCUMULATE},
                  {"atomic_and", ".vp", SHMEM_RMA, STF_ACCUMULATE},
                  {"atomic_or", ".vp", SHMEM_RMA, STF_ACCUMULATE},
                  {"atomic_xor", ".vp", SHMEM_RMA, STF_ACCUMULATE},
                  {"atomic_swap", ".vp", SHMEM_RMA, STF_FETCH_AND_ACCUMULATE},
                  {"swap", ".vp", SHMEM_RMA, STF_FETCH_AND_ACCUMULATE},
                  {"atomic_fetch_add", ".vp", SHMEM_RMA, STF_FETCH_AND_ACCUMULATE},
                  {"fadd", ".vp", SHMEM_RMA, STF_FETCH_AND_ACCUMULATE},
                  {"atomic_fetch_inc", ".p", SHMEM_RMA, STF_FETCH_AND_ACCUMULATE},
                  {"finc", ".p", SHMEM_RMA, STF_FETCH_AND_ACCUMULATE},
                  {"atomic_fetch_and", ".vp", SHMEM_RMA, STF_FETCH_AND_ACCUMULATE},
                  {"atomic_fetch_or", ".vp", SHMEM_RMA, STF_FETCH_AND_ACCUMULATE},
                  {"atomic_fetch_xor", ".vp", SHMEM_RMA, STF_FETCH_AND_ACCUMULATE},
                  {"atomic_compare_swap", ".vvp", SHMEM_RMA, STF_COMPARE_AND_SWAP},
                  {"cswap", ".vvp", SHMEM_RMA, STF_COMPARE_AND_SWAP},
                  {"quiet", "", SHMEM_SYNC, STF_WIN_FLUSH},
                  {"barrier_all", "", SHMEM_COLLECTIVE, STF_BARRIER},
                  {"sync_all", "", SHMEM_COLLECTIVE, STF_BARRIER},
                  {"barrier", "s", SHMEM_COLLECTIVE, STF_BARRIER},
                  {"sync", "s", SHMEM_COLLECTIVE, STF_BARRIER},
                  {"broadcast", "..nps", SHMEM_COLLECTIVE, STF_BCAST},
                  {"fcollect", "..ns", SHMEM_COLLECTIVE, STF_ALLGATHER},
                  {"collect", "..ns", SHMEM_COLLECTIVE, STF_ALLGATHERV},
                  {"alltoall", "..ns", SHMEM_COLLECTIVE, STF_ALLTOALL},
                  {"alltoalls", "....ns", SHMEM_COLLECTIVE, STF_ALLTOALL},
                  {"and_to_all", "..is", SHMEM_COLLECTIVE, STF_ALLREDUCE},
                  {"or_to_all", "..is", SHMEM_COLLECTIVE, STF_ALLREDUCE},
                  {"xor_to_all", "..is", SHMEM_COLLECTIVE, STF_ALLREDUCE},
                  {"max_to_all", "..is", SHMEM_COLLECTIVE, STF_ALLREDUCE},
                  {"min_to_all", "..is", SHMEM_COLLECTIVE, STF_ALLREDUCE},
                  {"sum_to_all", "..is", SHMEM_COLLECTIVE, STF_ALLREDUCE},
                  {"prod_to_all", "..is", SHMEM_COLLECTIVE, STF_ALLREDUCE},
                  {"test", "", SHMEM_POLL, 0},
                  {"test_lock", "", SHMEM_POLL, 1},
                  {"finalize", "", SHMEM_FINALIZE, 0},
                  {"fence", "", SHMEM_PLAIN, 0},
                  {"wait", "", SHMEM_PLAIN, 0},
                  {"wait_until", "", SHMEM_PLAIN, 0},
                  {"set_lock", "", SHMEM_PLAIN, 0},
                  {"clear_lock", "", SHMEM_PLAIN, 0},
                  {"malloc", "", SHMEM_PLAIN, 0},
                  {"calloc", "", SHMEM_PLAIN, 0},
                  {"realloc", "", SHMEM_PLAIN, 0},
                  {"align", "", SHMEM_PLAIN, 0},
                  {"free", "", SHMEM_PLAIN, 0},
                  {"create", "", SHMEM_PLAIN, 0},
                  {"destroy", "", SHMEM_PLAIN, 0},
                  {"global_exit", "", SHMEM_PLAIN, 0}};

/* Sizes are those of LP64. */
static const struct type {
    const char *name;
    uint8_t size;
    bool is_floating; /* a value of it takes no integer register */
} types[] = {{"char_", 1, false},     {"schar_", 1, false},     {"uchar_", 1, false},
             {"short_", 2, false},    {"ushort_", 2, false},    {"int_", 4, false},
             {"uint_", 4, false},     {"long_", 8, false},      {"ulong_", 8, false},
             {"longlong_", 8, false}, {"ulonglong_", 8, false}, {"int8_", 1, false},
             {"uint8_", 1, false},    {"int16_", 2, false},     {"uint16_", 2, false},
             {"int32_", 4, false},    {"uint32_", 4, false},    {"int64_", 8, false},
             {"uint64_", 8, false},   {"size_", 8, false},      {"ptrdiff_", 8, false},
             {"float_", 4, true},     {"double_", 8, true},     {"longdouble_", 16, true},
             {"complexf_", 8, true},  {"complexd_", 16, true}},
  sizes[] = {{"mem", 1, false}, {"8", 1, false},  {"16", 2, false},
             {"32", 4, false},  {"64", 8, false}, {"128", 16, false}};

static bool take(const char **text, const char *word)
{
    bool is_there = strncmp(*text, word, strlen(word)) == 0;
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

static void take_type(const char **text, const struct type *choices, size_t count,
                      struct type *type)
{
    for (size_t i = 0; i < count && type->name == NULL; i++) {
        if (take(text, choices[i].name))
            *type = choices[i];
    }
}

static struct shmem_function lay_out(const struct operation *operation, struct type type,
                                     bool has_context)
{
    struct shmem_function function = {operation->family, operation->subtype,
                                      .element_size = type.size};
    uint8_t position = has_context;
    for (const char *letter = operation->parameters; *letter != '\0'; letter++) {
        position += *letter != 'v' || !type.is_floating;
        function.count_at = *letter == 'n' ? position : function.count_at;
        function.int_count_at = *letter == 'i' ? position : function.int_count_at;
        function.peer_at = *letter == 'p' ? position : function.peer_at;
        function.set_at = *letter == 's' ? position : function.set_at;
    }
    return function;
}

bool shmem_describe(const char *name, struct shmem_function *function)
{
    if (!take(&name, "shmem_"))
        return false;
    bool has_context = take(&name, "ctx_");
    struct type named = {0};
    take_type(&name, types, VT_COUNT_OF(types), &named);
    for (size_t i = 0; i < VT_COUNT_OF(operations); i++) {
        const char *rest = name;
        struct type type = named;
        if (!take(&rest, operations[i].name))
            continue;
        take_type(&rest, sizes, VT_COUNT_OF(sizes), &type);
        take(&rest, "_nbi");
        if (*rest == '\0') {
            *function = lay_out(&operations[i], type, has_context);
            return true;
        }
    }
    return false;
}
