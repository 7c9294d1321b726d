/* Binds each stub, at its first call, to the back end or to whatever it would have reached. */
#include "front/front.h"

#include "front/fortran.h"
#include "util/loader.h"
#include "util/log.h"
#include "util/own_stack.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

enum kind {
    STANDARD,  /* MPI_X */
    PROFILING, /* PMPI_X */
    FORTRAN,
    FORTRAN_REAL /* returns a double */
};

struct symbol {
    char name[52]; /* not a pointer, which each process would have to relocate */
    uint8_t kind;
    uint8_t words; /* the arguments of a Fortran binding */
    uint16_t id;
};

#define SYMBOL(text, index, id, kind, words)                                                       \
    _Static_assert(sizeof #text <= sizeof((struct symbol){0}.name) && (words) <= FRONT_MOST_WORDS, \
                   #text);
#include "pmpi/generated/symbols.h"
#undef SYMBOL

#define SYMBOL(name, index, id, kind, words) {#name, kind, words, id},
static const struct symbol symbols[] = {
#include "pmpi/generated/symbols.h"
};
#undef SYMBOL

#define SYMBOL_COUNT VT_COUNT_OF(symbols)

__attribute__((visibility("hidden")))
pmpi_target front_targets[] = {[0 ... SYMBOL_COUNT - 1] = front_resolver};

struct front_binding front_bindings[SYMBOL_COUNT];

/* Set once a front serves this process. Every front defines it and all use the first, so a program
 * that is linked with one and has another preloaded is served once. */
const void *veritrace_front;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void *mpi;
static const struct pmpi_backend *backend;
static const char *c_names[PMPI_FUNCTION_COUNT];

bool front_is_only_stub(const char *name, const void *address)
{
    size_t index = ((uintptr_t)address - (uintptr_t)front_stubs) / FRONT_STUB_SIZE;
    return (index < SYMBOL_COUNT || front_owns(address)) && front_find_next(name) == NULL;
}

static bool has_stub(const char *name)
{
    return strcasestr(name, "mpi") != NULL && front_stub(name) != NULL;
}

static void attach(void)
{
    if (mpi != NULL || (mpi = front_find_mpi()) == NULL || veritrace_front != NULL)
        return;
    veritrace_front = mpi;
    const void **shared = dlsym(RTLD_DEFAULT, "veritrace_front");
    if (shared != NULL) /* a program with a static library does not export its own */
        *shared = mpi;
    front_clear_weak_references(has_stub);
    for (size_t i = 0; i < SYMBOL_COUNT; i++) {
        if (symbols[i].kind == STANDARD)
            c_names[symbols[i].id] = symbols[i].name;
    }
    backend = front_load_backend(mpi);
    if (backend != NULL)
        backend->attach(mpi);
}

static void attach_once(void *unused)
{
    (void)unused;
    VT_KEEP_DLERROR();
    pthread_mutex_lock(&lock);
    attach();
    pthread_mutex_unlock(&lock);
}

bool front_follow(enum vt_foreign_stage stage)
{
    vt_on_own_stack(attach_once, NULL);
    return backend != NULL && backend->follow(stage);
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

/* Another thread may have bound the stub meanwhile, and be in its wrapper. */
static void note_binding(unsigned index, pmpi_target next)
{
    struct front_binding *binding = &front_bindings[index];
    pthread_mutex_lock(&lock);
    if (binding->function == NULL) {
        binding->id = symbols[index].id;
        binding->c_name = c_names[binding->id];
    }
    binding->function = next;
    pthread_mutex_unlock(&lock);
}

static pmpi_target target_of(unsigned index, pmpi_target next)
{
    const struct symbol *symbol = &symbols[index];
    if (backend == NULL)
        return next;
    if (symbol->kind == FORTRAN || symbol->kind == FORTRAN_REAL) {
        note_binding(index, next);
        return front_fortran_wrapper(backend, symbol->words, symbol->kind == FORTRAN_REAL);
    }
    pmpi_target entry = symbol->kind == STANDARD ? backend->standard_entry(symbol->id, next)
                                                 : backend->profiling_entry(symbol->id);
    return entry ? entry : next;
}

struct request {
    unsigned index;
    pmpi_target target;
};

static void bind_stub(void *argument)
{
    VT_KEEP_DLERROR();
    struct request *request = argument;
    unsigned index = request->index;
    attach_once(NULL);
    pmpi_target next = (pmpi_target)front_find_next(symbols[index].name);
    request->target = next ? target_of(index, next) : stand_in(&symbols[index]);
    if (next != NULL)
        __atomic_store_n(&front_targets[index], request->target, __ATOMIC_RELEASE);
}

pmpi_target front_bind(unsigned index)
{
    struct request request = {index, NULL};
    vt_on_own_stack(bind_stub, &request);
    return request.target;
}

const char *front_stub(const char *name)
{
    for (size_t i = 0; i < SYMBOL_COUNT; i++) {
        if (strcmp(symbols[i].name, name) == 0)
            return front_stubs + i * FRONT_STUB_SIZE;
    }
    return NULL;
}

/* If another tool has MPI_X, the way past it is the stub of PMPI_X, which is the next one. */
const char *front_stub_to(const char *name, const void *function)
{
    const char *stub = front_stub(name);
    if (stub == NULL || front_find_next(name) == function)
        return stub;
    bool is_standard = symbols[(stub - front_stubs) / FRONT_STUB_SIZE].kind == STANDARD;
    void *library = is_standard ? front_find_mpi() : NULL;
    return library && vt_libc_dlsym()(library, name) == function ? stub + FRONT_STUB_SIZE : NULL;
}
