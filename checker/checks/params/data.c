/* Buffers, counts, datatypes and reductions. */
#include "checker/checks/params/params.h"

#include "checker/checks/params/portability.h"
#include "checker/engine/frame.h"
#include "checker/engine/handles/errors.h"
#include "checker/engine/handles/handles.h"
#include "checker/engine/predefined.h"
#include "checker/facts/types/types.h"
#include "pmpi/families.h"

#include <stdio.h>

bool checker_fault_set(struct checker_fault *fault, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault->text, sizeof fault->text, format, arguments);
    va_end(arguments);
    fault->code = code;
    fault->dangling = false;
    fault->history = NULL;
    return false;
}

static bool check_state(MPI_Datatype type, bool committed, const char *role,
                        struct checker_fault *fault)
{
    if (type == MPI_DATATYPE_NULL)
        return checker_fault_set(fault, MPI_ERR_TYPE, "The %sdatatype is MPI_DATATYPE_NULL.", role);
    if (PMPI_KEY(type) == 0)
        return checker_fault_set(fault, MPI_ERR_TYPE, "The %sdatatype is not a valid handle.",
                                 role);
    enum checker_type_state state = checker_type_state(type);
    bool freed = state == CHECKER_TYPE_FREED;
    /* A callback may be handed a datatype that lives on in a pending operation. */
    if (VT_LIKELY(state == CHECKER_TYPE_USABLE) || (freed ? checker_frame.nested : !committed))
        return true;
    checker_fault_set(fault, MPI_ERR_TYPE, "The %sdatatype has %s.", role,
                      freed ? "been freed" : "not been committed");
    fault->dangling = freed;
    if (checker_type_origin(type, &fault->earlier))
        fault->history = freed ? "It was freed at:" : "It was created at:";
    return false;
}

bool checker_params_check_type(MPI_Datatype type, const char *role, struct checker_fault *fault)
{
    return check_state(type, false, role, fault);
}

/* MPI_BOTTOM is a null pointer too, but its datatypes hold absolute addresses. */
static bool starts_at_buffer(MPI_Datatype handle)
{
    const struct checker_type *type = checker_type_of(handle);
    return type && type->size > 0 && !type->layout.unknown && type->layout.low == 0;
}

bool checker_params_check_data(const void *buffer, MPI_Count count, MPI_Datatype type,
                               const char *role, struct checker_fault *fault)
{
    if (VT_UNLIKELY(count < 0))
        return checker_fault_set(fault, MPI_ERR_COUNT, "The %scount is negative: %lld.", role,
                                 (long long)count);
    if (count == 0) /* MPIs differ on whether the datatype matters then */
        return true;
    if (!check_state(type, true, role, fault))
        return false;
    if (VT_UNLIKELY(!buffer) && starts_at_buffer(type))
        return checker_fault_set(fault, MPI_ERR_BUFFER,
                                 "The %sbuffer is a null pointer, but the count is %lld.", role,
                                 (long long)count);
    return true;
}

static bool check_own_operation(MPI_Op op, bool one_sided, struct checker_fault *fault)
{
    if (PMPI_KEY(op) == 0)
        return checker_fault_set(fault, MPI_ERR_OP, "The operation is not a valid handle.");
    if (checker_handles_freed(PMPI_IS_OP, PMPI_KEY(op), &fault->earlier)) {
        checker_fault_set(fault, MPI_ERR_OP, "The operation has been freed.");
        fault->dangling = true;
        fault->history = "It was freed at:";
        return false;
    }
    return !one_sided ||
           checker_fault_set(fault, MPI_ERR_OP, "One-sided calls take only predefined operations.");
}

bool checker_params_check_reduction(const struct pmpi_call *call, MPI_Op op, MPI_Datatype type,
                                    struct checker_fault *fault)
{
    bool one_sided = call->function->family == PMPI_FAMILY_rma;
    const struct checker_predefined *operation = checker_predefined_find(PMPI_IS_OP, PMPI_KEY(op));
    if (!operation)
        return check_own_operation(op, one_sided, fault);
    if (operation->null)
        return checker_fault_set(fault, MPI_ERR_OP, "The operation is MPI_OP_NULL.");
    if (!one_sided && (op == MPI_REPLACE || op == MPI_NO_OP))
        return checker_fault_set(fault, MPI_ERR_OP, "%s is only for one-sided calls.",
                                 operation->name);
    const struct checker_predefined *basic =
        checker_predefined_find(PMPI_IS_DATATYPE, PMPI_KEY(type));
    const struct checker_type *made = basic || one_sided ? NULL : checker_type_of(type);
    if (made && !made->predefined)
        return checker_fault_set(fault, MPI_ERR_OP,
                                 "The operation %s is not defined for a derived datatype.",
                                 operation->name);
    if (VT_UNLIKELY(type == MPI_CHAR) && basic && op != MPI_REPLACE && op != MPI_NO_OP &&
        (operation->groups & basic->groups))
        checker_portability_note_char(call, operation->name);
    /* Each MPI takes some pairs that the standard does not. Where nothing would be reported, the
     * program must get MPI's own answer. */
    if (!basic || basic->null || (operation->groups & basic->groups) ||
        !checker_errors_are_fatal(call))
        return true;
    return checker_fault_set(fault, MPI_ERR_OP, "The operation %s is not defined for %s.",
                             operation->name, basic->name);
}
