"""The text of each generated file. Nothing here knows a function by name."""

import zlib
from typing import Iterable, Iterator

from calls import MEANINGS, Function, Param

VARIADIC_WORDS = 5


def enum(name: str, members: Iterable[str]) -> Iterator[str]:
    yield f"enum {name} {{"
    yield from (f"    {member}," for member in members)
    yield "};"


def ids(functions: list[Function]) -> Iterator[str]:
    names = [function.name for function in functions]
    fields = {field for function in functions for p in function.params for field in p.fields}
    families = {function.family for function in functions}
    yield "#ifndef VT_PMPI_GENERATED_IDS_H"
    yield "#define VT_PMPI_GENERATED_IDS_H"
    yield f"#define PMPI_TABLE_CHECKSUM {zlib.crc32(' '.join(names).encode())}u"
    yield from enum("pmpi_id", [*(f"PMPI_ID_{name}" for name in names), "PMPI_FUNCTION_COUNT"])
    yield from enum(
        "pmpi_family", [*(f"PMPI_FAMILY_{name}" for name in sorted(families)), "PMPI_FAMILY_COUNT"]
    )
    actions = sorted({function.does for function in functions})
    yield from enum("pmpi_action", (f"PMPI_DOES_{name or 'other'}" for name in actions))
    yield from enum("pmpi_meaning", (f"PMPI_IS_{name.upper()}" for name in MEANINGS))
    yield from enum("pmpi_field", (f"PMPI_FIELD_{name}" for name in [*sorted(fields), "COUNT"]))
    yield "#endif"


def fortran_names(function: Function) -> list[str]:
    """The names under which gfortran and compilers like it may link the function."""
    if function.name.startswith("MPI_T_"):
        return []
    if "large" in function.flags:
        return [f"{function.name.lower()}{form}_" for form in ("_f08", "_f08ts")]
    forms = ["", "_f08", "_f08ts", "_f08_large", "_f08ts_large"]
    if any(p.meaning == "pointer" and p.passing == "OUT" for p in function.params):
        forms.append("_cptr")
    return [f"{function.name.lower()}{form}_" for form in forms]


def fortran_words(function: Function) -> int:
    """How many arguments a binding has: those of C, ierror, and the length of each CHARACTER.

    Those with fewer, such as MPI_INIT, have them all in registers either way.
    """
    string_arrays = ("argv", "array_of_commands", "array_of_argv")
    lengths = sum(p.meaning == "string" or p.name in string_arrays for p in function.params)
    return len(function.params) + 1 + lengths


def symbols(functions: list[Function]) -> Iterator[str]:
    """One SYMBOL(name, index, id, kind, Fortran arguments) for each name that a front exports."""
    rows: list[tuple[str, int, str, int]] = []
    for number, function in enumerate(functions):
        rows.append((function.name, number, "STANDARD", 0))
        rows.append((f"P{function.name}", number, "PROFILING", 0))
        kind = "FORTRAN_REAL" if function.returns == "real" else "FORTRAN"
        rows += [(name, number, kind, fortran_words(function)) for name in fortran_names(function)]
    for index, (name, number, kind, words) in enumerate(rows):
        yield f"SYMBOL({name}, {index}, {number}, {kind}, {words})"


def param_type(function: Function, param: Param) -> str:
    return function.c_type(param.meaning) if param.passing == "BY_VALUE" else "void *"


def places(function: Function, position: int, param: Param) -> list[str]:
    """Where in struct pmpi_args the argument is kept."""
    member = "pointer" if param_type(function, param) == "void *" else "integer"
    return list(param.fields) or [f"other[{position}].{member}"]


def store(c_type: str, value: str) -> str:
    """Converts a value for the union member that holds its type."""
    return value if c_type in ("void *", "double") else f"(intptr_t){value}"


def load(c_type: str, value: str) -> str:
    return value if c_type in ("void *", "double") else f"({c_type})(intptr_t){value}"


def result_of(function: Function) -> tuple[str, str]:
    """The C type of the result, and the member of call->returned that holds it."""
    c_type = function.c_type(function.returns or "int")
    return c_type, {"double": "real", "void *": "pointer"}.get(c_type, "integer")


def all_params(function: Function) -> list[Param]:
    extra = VARIADIC_WORDS if "variadic" in function.flags else 0
    return [*function.params, *(Param(f"more{i}", "pointer", "BY_VALUE", ()) for i in range(extra))]


def forwarder(function: Function) -> Iterator[str]:
    """Calls through the header's own prototype, so that the compiler checks the table."""
    arguments = []
    for position, param in enumerate(all_params(function)):
        c_type = param_type(function, param)
        value = f"call->args.{places(function, position, param)[0]}"
        arguments.append(f"({c_type}){value}" if param.fields else load(c_type, value))
    invocation = f"((__typeof__(&{function.name}))call->target)({', '.join(arguments)})"
    yield f"static inline int forward_{function.name}(struct pmpi_call *call)"
    yield "{"
    if function.returns:
        c_type, member = result_of(function)
        yield f"    call->returned.{member} = {store(c_type, invocation)};"
        yield "    return MPI_SUCCESS;"
    else:
        yield f"    return {invocation};"
    yield "}"


def description(function: Function) -> Iterator[str]:
    name = function.name
    flags = set(function.flags) - {"variadic", "frequent"}
    if function.returns:
        flags.add("no_code")
    flag_bits = " | ".join(f"PMPI_{flag.upper()}" for flag in sorted(flags)) or "0"
    fields = [field for param in function.params for field in param.fields]
    field_bits = " | ".join(f"UINT64_C(1) << PMPI_FIELD_{field}" for field in fields) or "0"
    yield f"static const struct pmpi_function function_{name} = {{"
    yield f'    "{name}", PMPI_ID_{name}, PMPI_ID_{function.base}, PMPI_FAMILY_{function.family},'
    yield f"    {function.subtype}, PMPI_DOES_{function.does or 'other'}, {len(function.params)},"
    yield f"    {flag_bits}, PMPI_ID_{function.related}, {field_bits},"
    yield "    (const struct pmpi_param[]){"
    for position, param in enumerate(function.params):
        kinds = f"PMPI_IS_{param.meaning.upper()}, PMPI_{param.passing}"
        yield f'        PARAM("{param.name}", {kinds}, {places(function, position, param)[0]}),'
    yield "        {0}},"
    yield f"    pmpi_trace_{function.family}, forward_{name}}};"


def step(function: Function) -> Iterator[str]:
    """pmpi_proceed() with a copy of the call, so that the original can stay in registers."""
    name = function.name
    yield f"VT_INLINE int proceed_{name}(struct pmpi_call *call)"
    yield "{"
    yield f"    if (pmpi_only_forwards(&function_{name}))"
    yield f"        return forward_{name}(call);"
    yield "    struct pmpi_call copy;"
    yield "    pmpi_copy_head(&copy, call);"
    for position, param in enumerate(all_params(function)):
        for place in places(function, position, param):
            yield f"    copy.args.{place} = call->args.{place};"
    yield "    int code = pmpi_proceed(&copy);"
    if function.returns:
        yield "    call->returned = copy.returned;"
    yield "    return code;"
    yield "}"


def entry(function: Function, prefix: str, targets: str) -> Iterator[str]:
    name, params = function.name, all_params(function)
    c_type, member = result_of(function)
    declared = ", ".join(f"{param_type(function, p)} a{i}" for i, p in enumerate(params))
    given = ", ".join(f"a{i}" for i in range(len(params)))
    yield f"static {c_type} enter_{prefix}{name}({declared or 'void'})"
    yield "{"
    if function.family == "type_free":  # also where the call passes through
        yield "    pmpi_forget_size(a0 ? *(MPI_Datatype *)a0 : MPI_DATATYPE_NULL);"
    yield f"    if (pmpi_passes_through(&function_{name}))"
    yield f"        return ((__typeof__(&{name})){targets}[PMPI_ID_{name}])({given});"
    yield "    struct pmpi_call call;"
    yield f"    call.function = &function_{name};"
    yield "    call.caller = __builtin_return_address(0);"
    yield f"    call.target = {targets}[PMPI_ID_{name}];"
    for position, param in enumerate(params):
        value = f"a{position}"
        if not param.fields:
            value = store(param_type(function, param), value)
        yield from (f"    call.args.{p} = {value};" for p in places(function, position, param))
    if any(param.meaning == "callback" for param in params):
        yield "    pmpi_wrap_callbacks(&call);"
    run = "pmpi_dispatch(&call, __builtin_dwarf_cfa())"
    if "frequent" in function.flags:
        yield "    enum pmpi_state outer = pmpi_begin(&call, __builtin_dwarf_cfa());"
        run = f"pmpi_end(&call, outer, pmpi_run_{function.family}(&call, proceed_{name}))"
    if function.returns:
        yield f"    {run};"
        yield f"    return {load(c_type, f'call.returned.{member}')};"
    else:
        yield f"    return {run};"
    yield "}"


def where_present(functions: list[Function], line: str) -> Iterator[str]:
    for function in functions:
        yield f"#ifdef HAVE_{function.name}"
        yield line.replace("@", function.name)
        yield "#endif"


def adapters(functions: list[Function]) -> Iterator[str]:
    yield '#include "pmpi/callbacks.h"'
    yield '#include "pmpi/dispatch.h"'
    yield '#include "pmpi/families/collectives.h"'
    yield '#include "pmpi/families/completion.h"'
    yield '#include "pmpi/families/messages.h"'
    yield '#include "pmpi/families/start.h"'
    yield '#pragma GCC diagnostic ignored "-Wdeprecated-declarations"'
    yield "#define PARAM(name, meaning, passing, place) {name, meaning, passing, \\"
    yield "    sizeof(((struct pmpi_args *)0)->place), offsetof(struct pmpi_args, place)}"
    for function in functions:
        yield f"#ifdef HAVE_{function.name}"
        yield from forwarder(function)
        yield from description(function)
        if "frequent" in function.flags:
            yield from step(function)
        yield from entry(function, "", "pmpi_next")
        yield from entry(function, "P", "pmpi_library")
        yield "#endif"
    yield "const struct pmpi_function *const pmpi_functions[PMPI_FUNCTION_COUNT] = {"
    yield from where_present(functions, "    [PMPI_ID_@] = &function_@,")
    yield "};"
    yield "const struct pmpi_entries pmpi_entries[PMPI_FUNCTION_COUNT] = {"
    yield from where_present(
        functions, "    [PMPI_ID_@] = {(pmpi_target)enter_@, (pmpi_target)enter_P@},"
    )
    yield "};"
