#include "checker/checks/threads/openmp_calls.h"

#include "checker/engine/frame.h"
#include "checker/engine/report/modules.h"
#include "checker/facts/threads/threads.h"
#include "util/modules.h"

static const char *initializer; /* the name of the module that has called MPI_Init */

static bool is_runtime(const struct vt_module *module, void *unused)
{
    (void)unused;
    return checker_is_openmp_runtime(module->name);
}

bool checker_openmp_calls_intercept(const struct vt_import_rule *rule)
{
    if (!vt_module_find(is_runtime, NULL).name)
        return true;
    if (!initializer)
        initializer = strdup(checker_module_name(checker_frame.call->caller));
    bool is_linked_statically = *checker_module_name(&initializer) == '\0';
    return initializer && !is_linked_statically && vt_imports_add(rule);
}

bool checker_openmp_calls_count_in(const char *module)
{
    return *module == '\0' || strcmp(module, initializer) == 0;
}
