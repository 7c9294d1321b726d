/* GPU-aware MPIs load the drivers' libraries into every program, so a loaded library says nothing
 * about a buffer. CUDA's driver is asked about each address. The others have no such call that is
 * free of side effects; their memory is known by how it is mapped. */
#include "util/device_memory.h"

#include "util/compiler.h"
#include "util/loader.h"
#include "util/mapping_kinds.h"
#include "util/modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

enum driver {
    CUDA,
    HIP,
    HSA,
    LEVEL_ZERO,
    DRIVERS
};

/* From cuda.h, hip/driver_types.h and hsa.h. Each call returns 0 for success. */
enum {
    ATTRIBUTE_MEMORY_TYPE = 2,
    ATTRIBUTE_IS_MANAGED = 8,
    CUDA_DEVICE_MEMORY = 2,
    HSA_MAJOR_VERSION = 0
};

static struct {
    int (*cuda_attributes)(unsigned count, const int *attributes, void **values, uint64_t address);
    int (*hip_attribute)(void *value, int attribute, void *address);
    int (*hip_peek_at_error)(void);
    int (*hip_take_error)(void);
    int (*hsa_information)(int attribute, void *value);
} ask;

enum {
    PAGE_BITS = 12,
    ADDRESS_BITS = 47 /* Level Zero's device memory may lie beyond them, in no mapping */
};

static const char *const names[DRIVERS] = {"libcuda.so", "libamdhip64.so", "libhsa-runtime64.so",
                                           "libze_loader.so"};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *libraries[DRIVERS]; /* never closed */
static _Atomic bool has_driver;
static bool needs_mappings;

struct search {
    unsigned long long loaded_before, loaded;
    const char *paths[DRIVERS];
};

static int look_at(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    search->loaded = library->dlpi_adds;
    if (search->loaded == search->loaded_before)
        return true;
    for (int i = 0; i < DRIVERS; i++) {
        if (strstr(library->dlpi_name, names[i]))
            search->paths[i] = library->dlpi_name;
    }
    return false;
}

static void *function_in(enum driver driver, const char *name)
{
    return libraries[driver] ? dlsym(libraries[driver], name) : NULL;
}

static VT_COLD void open_driver(enum driver driver, const char *path)
{
    VT_KEEP_DLERROR();
    libraries[driver] = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    ask.cuda_attributes = function_in(CUDA, "cuPointerGetAttributes");
    ask.hip_attribute = function_in(HIP, "hipPointerGetAttribute");
    ask.hip_peek_at_error = function_in(HIP, "hipPeekAtLastError");
    ask.hip_take_error = function_in(HIP, "hipGetLastError");
    ask.hsa_information = function_in(HSA, "hsa_system_get_info");
    has_driver = true;
    needs_mappings |= driver != CUDA || !ask.cuda_attributes;
}

static void find_drivers(void)
{
    static unsigned long long loaded;
    struct search search = {.loaded_before = loaded};
    dl_iterate_phdr(look_at, &search);
    loaded = search.loaded;
    for (int i = 0; i < DRIVERS; i++) {
        if (search.paths[i] && !libraries[i])
            open_driver(i, search.paths[i]);
    }
}

/* Before cuInit() the call fails, and starts nothing. */
static bool cuda_owns(uintptr_t address)
{
    static const int attributes[] = {ATTRIBUTE_MEMORY_TYPE, ATTRIBUTE_IS_MANAGED};
    unsigned type = 0;
    unsigned is_managed = 0;
    return ask.cuda_attributes &&
           ask.cuda_attributes(VT_COUNT_OF(attributes), attributes, (void *[]){&type, &is_managed},
                               (uint64_t)address) == 0 &&
           (type == CUDA_DEVICE_MEMORY || is_managed);
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */

/* Where the kernel can move pages to a GPU, HIP's managed memory is an ordinary anonymous mapping.
 * Any call starts HIP, so none is made before ROCm runs. The question fails for other memory, and
 * that must not replace or become the error that the program will fetch. */
static bool hip_manages(uintptr_t address)
{
    uint16_t version = 0;
    if (!ask.hip_attribute || !ask.hip_peek_at_error || !ask.hip_take_error ||
        !ask.hsa_information || ask.hsa_information(HSA_MAJOR_VERSION, &version) != 0 ||
        ask.hip_peek_at_error() != 0)
        return false;
    unsigned is_managed = 0;
    if (ask.hip_attribute(&is_managed, ATTRIBUTE_IS_MANAGED, (void *)address) == 0)
        return is_managed;
    ask.hip_take_error();
    return false;
}

static bool is_mapped_like_a_device(uintptr_t address)
{
    if (vt_module_at((void *)address).name)
        return false;
    switch (vt_mapping_kind_at(address)) {
    case VT_MAPPED_FOR_GOOD:
        return false;
    case VT_MAPPED_PLAINLY:
        return hip_manages(address);
    case VT_NOT_MAPPED:
        return libraries[LEVEL_ZERO] && (uint64_t)address >> ADDRESS_BITS != 0;
    default:
        return true;
    }
}

/* NOLINTEND(performance-no-int-to-ptr) */

/* The loader is not asked again for a page that the program used while it had no driver. */
bool vt_device_may_own(uintptr_t address)
{
    static uintptr_t pages_seen[64];
    uintptr_t page = address >> PAGE_BITS;
    uintptr_t *seen = &pages_seen[page % VT_COUNT_OF(pages_seen)];
    if (has_driver || VT_LIKELY(__atomic_load_n(seen, __ATOMIC_RELAXED) == page))
        return has_driver;
    __atomic_store_n(seen, page, __ATOMIC_RELAXED);
    pthread_mutex_lock(&lock);
    find_drivers();
    pthread_mutex_unlock(&lock);
    return has_driver;
}

bool vt_device_owns(uintptr_t address)
{
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    find_drivers();
    bool owned = cuda_owns(address) || (needs_mappings && is_mapped_like_a_device(address));
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return owned;
}
