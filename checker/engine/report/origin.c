/* The packed form is a struct header, one word for each parameter, and the packed stack. */
#include "checker/engine/report/origin.h"

#include "checker/engine/job.h"
#include "checker/engine/predefined.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

/* No real handle has these bits. The rest of the word is checker_predefined_number(). */
#define PREDEFINED_MARK INT64_C(0x5a5a000000000000)

struct header {
    int32_t rank;
    uint16_t function;
    uint16_t stack_size : 15, from_fortran : 1;
};

_Static_assert(sizeof(struct header) + sizeof(union pmpi_value[PMPI_MAX_PARAMS]) +
                       CHECKER_STACK_MAX_PACKED <=
                   CHECKER_ORIGIN_MAX_PACKED,
               "the longest origin must fit");

void checker_origin_capture(struct checker_origin *origin, const struct pmpi_call *call)
{
    origin->stack = checker_stack_capture(call->caller);
    origin->rank = checker_job.rank;
    origin->function = call->function->id;
    origin->from_fortran = call->from_fortran;
    origin->portable = false;
    for (int i = 0; i < call->function->param_count; i++)
        origin->args[i] = pmpi_argument(call, i);
}

static bool is_handle(const struct pmpi_param *param)
{
    switch (param->meaning) {
    case PMPI_IS_COMM:
    case PMPI_IS_DATATYPE:
    case PMPI_IS_ERRHANDLER:
    case PMPI_IS_FILE:
    case PMPI_IS_GROUP:
    case PMPI_IS_INFO:
    case PMPI_IS_MESSAGE:
    case PMPI_IS_OP:
    case PMPI_IS_REQUEST:
    case PMPI_IS_SESSION:
    case PMPI_IS_WIN:
        return param->passing == PMPI_BY_VALUE;
    default:
        return false;
    }
}

static const struct checker_predefined *predefined_at(const struct checker_origin *origin,
                                                      const struct pmpi_param *param, int position)
{
    int64_t value = origin->args[position].integer;
    if (!origin->portable)
        return checker_predefined_find(param->meaning, (uint64_t)value);
    return (value & ~INT64_C(0xffff)) == PREDEFINED_MARK
               ? checker_predefined_at((int)(value & 0xffff))
               : NULL;
}

/* A bit for each parameter that is a handle. */
static unsigned handles_of(const struct pmpi_function *function)
{
    enum {
        IS_KNOWN = 1 << PMPI_MAX_PARAMS
    };
    static _Atomic uint16_t known[PMPI_FUNCTION_COUNT];
    unsigned handles = atomic_load_explicit(&known[function->id], memory_order_relaxed);
    if (VT_UNLIKELY(handles == 0)) {
        for (int i = 0; i < function->param_count; i++)
            handles |= (unsigned)is_handle(&function->params[i]) << i;
        known[function->id] = (uint16_t)(handles | IS_KNOWN);
    }
    return handles & ~(unsigned)IS_KNOWN;
}

static char *pack_call(const struct checker_origin *origin, size_t stack_size, void *bytes)
{
    const struct pmpi_function *function = pmpi_functions[origin->function];
    struct header header = {origin->rank, origin->function, (uint16_t)stack_size,
                            origin->from_fortran};
    char *args = mempcpy(bytes, &header, sizeof header);
    memcpy(args, origin->args, sizeof origin->args);
    for (unsigned left = handles_of(function); left != 0; left &= left - 1) {
        int i = __builtin_ctz(left);
        const struct checker_predefined *handle = predefined_at(origin, &function->params[i], i);
        if (!handle)
            continue;
        int64_t value = PREDEFINED_MARK | checker_predefined_number(handle);
        memcpy(args + i * sizeof value, &value, sizeof value);
    }
    return args + function->param_count * sizeof *origin->args;
}

size_t checker_origin_pack_arguments(const struct checker_origin *origin, void *bytes)
{
    return (size_t)(pack_call(origin, 0, bytes) - (char *)bytes);
}

size_t checker_origin_pack(const struct checker_origin *origin, void *bytes)
{
    const struct checker_stack *stack = origin->stack;
    char *next = pack_call(origin, stack ? stack->packed_size : 0, bytes);
    if (stack)
        next = mempcpy(next, stack->packed, stack->packed_size);
    return (size_t)(next - (char *)bytes);
}

size_t checker_origin_unpack(struct checker_origin *origin, const void *bytes, size_t size)
{
    struct checker_reader reader = {bytes, size};
    struct header header;
    if (!checker_reader_copy(&reader, &header, sizeof header) ||
        header.function >= PMPI_FUNCTION_COUNT || !pmpi_functions[header.function])
        return 0;
    *origin = (struct checker_origin){.rank = header.rank,
                                      .function = header.function,
                                      .from_fortran = header.from_fortran,
                                      .portable = true};
    if (!checker_reader_copy(&reader, origin->args,
                             pmpi_functions[header.function]->param_count * sizeof *origin->args))
        return 0;
    const char *stack = checker_reader_skip(&reader, header.stack_size);
    if (!stack)
        return 0;
    origin->stack = checker_stack_unpack(stack, header.stack_size);
    return size - reader.left;
}

/* The name of a special rank or tag, or NULL. */
static const char *constant_name(const struct pmpi_param *param, int64_t value)
{
    if (param->meaning == PMPI_IS_TAG)
        return value == MPI_ANY_TAG ? "MPI_ANY_TAG" : NULL;
    if (param->meaning != PMPI_IS_RANK && param->meaning != PMPI_IS_ROOT)
        return NULL;
    if (value == MPI_PROC_NULL)
        return "MPI_PROC_NULL";
    if (param->meaning == PMPI_IS_ROOT)
        return value == MPI_ROOT ? "MPI_ROOT" : NULL;
    return value == MPI_ANY_SOURCE && param->offset == offsetof(struct pmpi_args, source)
               ? "MPI_ANY_SOURCE"
               : NULL;
}

static void print_pointer(const struct pmpi_param *param, void *pointer, struct checker_text *text)
{
    if (param->meaning == PMPI_IS_BUFFER && pointer == MPI_IN_PLACE)
        checker_text_printf(text, "*%s=MPI_IN_PLACE", param->name);
    else if (param->meaning == PMPI_IS_STATUS && pointer == MPI_STATUS_IGNORE)
        checker_text_printf(text, "*%s=%s", param->name,
                            param->passing == PMPI_OUT_ARRAY ? "MPI_STATUSES_IGNORE"
                                                             : "MPI_STATUS_IGNORE");
    else
        checker_text_printf(text, "*%s=0x%" PRIxPTR, param->name, (uintptr_t)pointer);
}

static void print_argument(const struct checker_origin *origin, const struct pmpi_param *param,
                           int position, struct checker_text *text)
{
    union pmpi_value value = origin->args[position];
    if (param->passing != PMPI_BY_VALUE || param->meaning == PMPI_IS_POINTER ||
        param->meaning == PMPI_IS_CALLBACK) {
        print_pointer(param, value.pointer, text);
        return;
    }
    const struct checker_predefined *handle =
        is_handle(param) ? predefined_at(origin, param, position) : NULL;
    const char *name = handle ? handle->name : constant_name(param, value.integer);
    if (name)
        checker_text_printf(text, "%s=%s", param->name, name);
    else if (is_handle(param))
        checker_text_printf(text, "%s=0x%" PRIx64, param->name,
                            param->size < 8 ? (uint32_t)value.integer : (uint64_t)value.integer);
    else
        checker_text_printf(text, "%s=%" PRId64, param->name, value.integer);
}

void checker_origin_print(const struct checker_origin *origin, struct checker_text *text)
{
    const struct pmpi_function *function = pmpi_functions[origin->function];
    for (const char *message = function->name; *message; message++)
        checker_text_printf(text, "%c", origin->from_fortran ? tolower(*message) : *message);
    checker_text_printf(text, "%s(", origin->from_fortran ? "_" : "");
    for (int i = 0; i < function->param_count; i++) {
        checker_text_printf(text, "%s", i > 0 ? ", " : "");
        print_argument(origin, &function->params[i], i, text);
    }
    if (origin->from_fortran && !(function->flags & PMPI_NO_CODE))
        checker_text_printf(text, "%s*ierr", function->param_count > 0 ? ", " : "");
    checker_text_printf(text, ")");
}
