/* nvtxScopeRegister: each domain has a tree of scopes, and an id stands for one of its nodes. */
#include "collector/core/streams/definitions.h"
#include "collector/core/streams/lock.h"
#include "collector/sources/nvtx/extensions.h"
#include "collector/sources/nvtx/scope_path.h"
#include "stf/format.h"

#include <stdio.h>
#include <stdlib.h>

struct scope {
    uint32_t number; /* in the trace; 0 for the root */
    const char *path;
};

static struct scope root = {0, ""};

const char *nvtx_scope_path(const struct nvtx_domain *domain, uint64_t id)
{
    const struct scope *scope = nvtx_registered(domain, NVTX_SCOPES, id);
    return scope ? scope->path : NULL;
}

static struct scope *child_of(const struct nvtx_domain *domain, const struct scope *parent,
                              const struct nvtx_scope_node *node)
{
    static struct vt_map scopes;
    char path[STF_MAX_TEXT];
    snprintf(path, sizeof path, "%s%s%.*s", parent->path, parent == &root ? "" : "/",
             (int)node->length, node->text);
    uint64_t hash = vt_hash_text((uint64_t)domain->ranges.lane << 32, path);
    struct scope *scope = vt_map_get(&scopes, hash);
    if (scope != NULL || (scope = malloc(sizeof *scope)) == NULL)
        return scope;
    *scope = (struct scope){(uint32_t)scopes.count + 1, nvtx_lasting_copy(path)};
    vt_map_put(&scopes, hash, scope);
    VT_DEFINE(STF_NVTX_SCOPE, path, scope->number, parent->number,
              vt_define_string(domain->ranges.name), vt_define_string(node->meaning));
    return scope;
}

static struct scope *parent_of(const struct nvtx_domain *domain, uint64_t id)
{
    return id == NVTX_SCOPE_NONE || id == NVTX_SCOPE_ROOT
               ? &root
               : nvtx_registered(domain, NVTX_SCOPES, id);
}

static const char *fault_in(const struct nvtx_domain *domain, const nvtxScopeAttr_t *given,
                            const char *path)
{
    const struct scope *parent = parent_of(domain, given->parentScope);
    if (parent == NULL)
        return "parentScope must be NVTX_SCOPE_ROOT, NVTX_SCOPE_NONE or a scope of the same domain";
    if (strlen(parent->path) + 1 + strlen(path) >= STF_MAX_TEXT)
        return "the whole path is longer than 8 kB";
    const char *fault;
    for (struct nvtx_scope_node node; nvtx_scope_path_next(&path, &node, &fault);) {
    }
    return fault ? fault : nvtx_fault_in_id(domain, NVTX_SCOPES, given->scopeId);
}

static uint64_t register_scope(nvtxDomainHandle_t handle, const nvtxScopeAttr_t *given)
{
    if (given == NULL || given->structSize < sizeof *given) {
        nvtx_warn("nvtxScopeRegister failed: %s",
                  given ? "structSize is less than sizeof(nvtxScopeAttr_t)"
                        : "its attributes are NULL");
        return NVTX_SCOPE_NONE;
    }
    struct nvtx_domain *domain = nvtx_domain_of(handle);
    const char *path = given->path ? given->path : "";
    vt_lock();
    const char *fault = fault_in(domain, given, path);
    if (fault != NULL)
        nvtx_warn("nvtxScopeRegister failed for \"%.200s\": %s", path, fault);
    struct scope *scope = fault ? NULL : parent_of(domain, given->parentScope);
    for (struct nvtx_scope_node node; scope != NULL && nvtx_scope_path_next(&path, &node, &fault);)
        scope = child_of(domain, scope, &node);
    uint64_t id =
        scope ? nvtx_register(domain, NVTX_SCOPES, given->scopeId, scope) : NVTX_SCOPE_NONE;
    vt_unlock();
    return id;
}

const struct nvtx_handler nvtx_scope_handlers[] = {
    NVTX_PAYLOAD_HANDLER(nvtxScopeRegister, register_scope),
    {0},
};
