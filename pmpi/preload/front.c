/* Binds each stub, at its first call, to the back end or to whatever it would have reached. */
#include "pmpi/preload/front.h"

#include "util/log.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

enum kind {
    STANDARD,  /* MPI_X */
    PROFILING, /* PMPI_X */
    FORTRAN,
    FORTRAN_REAL /* returns a double */
};

struct symbol {
    char name[53]; /* not a pointer, which each process would have to relocate */
    uint8_t kind;
    uint16_t id;
};

#define SYMBOL(name, index, id, kind) {#name, kind, id},
static const struct symbol symbols[] = {
#include "pmpi/generated/symbols.h"
};
#undef SYMBOL

#define SYMBOL_COUNT VT_COUNT_OF(symbols)

__attribute__((visibility("hidden")))
pmpi_target front_targets[] = {[0 ... SYMBOL_COUNT - 1] = front_unbound_gate};

/* Set once a front serves this process. Every front defines it and all use the first, so a program
 * that is linked with one and has another preloaded is served once. */
const void *veritrace_front;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void *mpi;
static const struct pmpi_backend *backend;
static pmpi_target bindings[SYMBOL_COUNT]; /* the real Fortran functions */
static const char *c_names[PMPI_FUNCTION_COUNT];

static bool is_absent(const void *address)
{
    size_t index = ((uintptr_t)address - (uintptr_t)front_stubs) / FRONT_STUB_SIZE;
    return index < SYMBOL_COUNT && front_find_next(symbols[index].name) == NULL;
}

static void attach(void)
{
    if (mpi != NULL || (mpi = front_find_mpi()) == NULL || veritrace_front != NULL)
        return;
    veritrace_front = mpi;
    const void **shared = dlsym(RTLD_DEFAULT, "veritrace_front");
    if (shared != NULL) /* a program with a static library does not export its own */
        *shared = mpi;
    front_clear_weak_references(is_absent);
    for (size_t i = 0; i < SYMBOL_COUNT; i++) {
        if (symbols[i].kind == STANDARD)
            c_names[symbols[i].id] = symbols[i].name;
    }
    backend = front_load_backend(mpi);
    if (backend != NULL)
        backend->attach(mpi);
}

const struct pmpi_backend *front_attach(void)
{
    pthread_mutex_lock(&lock);
    attach();
    pthread_mutex_unlock(&lock);
    return backend;
}

static int answer_no(int *flag)
{
    *flag = 0;
    return 0;
}

static int answer_error(void)
{
    enum {
        OTHER_ERROR = 15 /* a valid error class in every binary interface */
    };
    return OTHER_ERROR;
}

/* Libraries that work with and without MPI ask whether it is running, through a weak reference. */
static pmpi_target stand_in(const struct symbol *symbol)
{
    if (symbol->id == PMPI_ID_MPI_Initialized || symbol->id == PMPI_ID_MPI_Finalized)
        return (pmpi_target)answer_no;
    vt_log_error("%s was called, but %s", symbol->name,
                 mpi ? "the MPI library does not have it"
                     : "no MPI library is loaded; link with -L$VT_LIB_DIR -lVT $VT_ADD_LIBS");
    return (pmpi_target)answer_error;
}

static pmpi_target target_of(unsigned index, pmpi_target next)
{
    const struct symbol *symbol = &symbols[index];
    if (backend == NULL)
        return next;
    if (symbol->kind == FORTRAN || symbol->kind == FORTRAN_REAL) {
        bindings[index] = next;
        return symbol->kind == FORTRAN ? front_fortran_gate : front_fortran_real_gate;
    }
    pmpi_target entry = symbol->kind == STANDARD ? backend->standard_entry(symbol->id, next)
                                                 : backend->profiling_entry(symbol->id);
    return entry ? entry : next;
}

pmpi_target front_bind(unsigned index)
{
    int saved_errno = errno;
    front_attach();
    pmpi_target next = (pmpi_target)front_find_next(symbols[index].name);
    pmpi_target target = next ? target_of(index, next) : stand_in(&symbols[index]);
    if (next != NULL)
        __atomic_store_n(&front_targets[index], target, __ATOMIC_RELEASE);
    dlerror();
    errno = saved_errno;
    return target;
}

/* Fortran passes pointers and string lengths only, 16 at most. Passing on more words than the
 * caller gave does no harm. */
#ifdef __x86_64__
#define FORTRAN_ARGUMENTS(r, s)                                                             \
    (r)[0], (r)[1], (r)[2], (r)[3], (r)[4], (r)[5], (s)[0], (s)[1], (s)[2], (s)[3], (s)[4], \
        (s)[5], (s)[6], (s)[7], (s)[8], (s)[9]
#else
#define FORTRAN_ARGUMENTS(r, s)                                                             \
    (r)[0], (r)[1], (r)[2], (r)[3], (r)[4], (r)[5], (r)[6], (r)[7], (s)[0], (s)[1], (s)[2], \
        (s)[3], (s)[4], (s)[5], (s)[6], (s)[7]
#endif

#define DEFINE_FORTRAN_CALL(function, type)                                                       \
    __attribute__((no_sanitize("address"))) type function(unsigned index, void *const *registers, \
                                                          void *const *stack, const void *caller) \
    {                                                                                             \
        enum pmpi_id id = symbols[index].id;                                                      \
        struct pmpi_binding binding = {                                                           \
            .id = id, .name = c_names[id], .caller = caller, .frame = stack};                     \
        backend->fortran_begin(&binding);                                                         \
        type result = ((type(*)())bindings[index])(FORTRAN_ARGUMENTS(registers, stack));          \
        backend->fortran_end(&binding);                                                           \
        return result;                                                                            \
    }

DEFINE_FORTRAN_CALL(front_call_fortran, intptr_t)
DEFINE_FORTRAN_CALL(front_call_fortran_real, double)
