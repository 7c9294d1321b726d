/* Classes, states and source locations. */
#include "collector/api/names.h"

#include "collector/core/callpath/sites.h"
#include "collector/core/events/control.h"
#include "collector/core/events/filter.h"
#include "collector/core/streams/definitions.h"
#include "config/config.h"
#include "util/own_stack.h"

#include <sys/param.h>

/* Appends the parts of `name` to the `length` bytes of `text`, with one colon before each but the
 * very first. Returns the new length. */
static size_t append_parts(char text[VT_API_NAME_SIZE], size_t length, const char *name)
{
    while (*(name += strspn(name, ":")) != '\0' && length + 2 < VT_API_NAME_SIZE) {
        if (length > 0)
            text[length++] = ':';
        size_t part = strcspn(name, ":");
        part = MIN(part, VT_API_NAME_SIZE - 1 - length);
        memcpy(text + length, name, part);
        length += part;
        name += part;
    }
    text[length] = '\0';
    return length;
}

static bool is_blank(const char *name)
{
    return name == NULL || name[strspn(name, ":")] == '\0';
}

int vt_api_split_name(const char *name, int class_handle, struct vt_api_name *split)
{
    const struct vt_handle *class = vt_handle_get(class_handle, VT_HANDLE_CLASS);
    if (is_blank(name) || (class == NULL && class_handle != VT_NOCLASS))
        return VT_ERR_BADARG;
    append_parts(split->text, append_parts(split->text, 0, class ? class->name : ""), name);
    char *colon = strrchr(split->text, ':');
    split->class_name = colon ? split->text : "Application";
    split->symbol = colon ? colon + 1 : split->text;
    if (colon != NULL)
        *colon = '\0';
    return VT_OK;
}

int vt_api_class(const char *name)
{
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    if (name == NULL)
        return -VT_ERR_BADARG;
    uint64_t key = vt_handle_key(VT_HANDLE_CLASS, name, 0);
    int known = vt_handle_find(key);
    if (known != 0)
        return known;
    if (is_blank(name))
        return -VT_ERR_BADARG;
    return vt_handle_add(key, (struct vt_handle){.kind = VT_HANDLE_CLASS, .name = name});
}

struct new_state {
    uint64_t key;
    const char *name;
    int class_handle, result;
};

static void define_state(void *argument)
{
    struct new_state *state = argument;
    struct vt_api_name split;
    state->result = -vt_api_split_name(state->name, state->class_handle, &split);
    if (state->result != VT_OK)
        return;
    uint32_t function = vt_define_function(split.class_name, NULL, split.symbol);
    state->result = vt_handle_add(
        state->key, (struct vt_handle){.kind = VT_HANDLE_STATE, .function = function});
}

static VT_COLD int add_state(uint64_t key, const char *name, int class_handle)
{
    struct new_state state = {key, name, class_handle, 0};
    vt_on_own_stack(define_state, &state);
    return state.result;
}

int vt_api_state(const char *name, int class_handle)
{
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    if (name == NULL)
        return -VT_ERR_BADARG;
    uint64_t key = vt_handle_key(VT_HANDLE_STATE, name, (uint64_t)class_handle);
    int known = vt_handle_find(key);
    return known != 0 ? known : add_state(key, name, class_handle);
}

int vt_api_number_state(int number, const char *name, const char *class_name)
{
    int class_handle = is_blank(class_name) ? VT_NOCLASS : vt_api_class(class_name);
    int state = class_handle < 0 ? class_handle : vt_api_state(name, class_handle);
    if (state < 0)
        return -state;
    if (number < 0 || number > VT_MAX_USERCODE)
        return VT_ERR_BADSYMBOLID;
    const struct vt_handle *handle = vt_handle_get(state, VT_HANDLE_STATE);
    if (vt_handle_get(number, VT_HANDLE_STATE) == handle)
        return VT_OK;
    return vt_handle_alias(number, handle) ? VT_OK : VT_ERR_NOMEMORY;
}

int vt_api_state_is_shown(int state)
{
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    const struct vt_handle *handle = vt_handle_get(state, VT_HANDLE_STATE);
    return handle ? vt_trace_shows(handle->function) : -VT_ERR_BADSYMBOLID;
}

int vt_api_location(const char *file, int line)
{
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    if (file == NULL || line < 0)
        return -VT_ERR_BADARG;
    uint64_t key = vt_handle_key(VT_HANDLE_LOCATION, file, (uint64_t)line);
    int known = vt_handle_find(key);
    if (known != 0)
        return known;
    return vt_handle_add(
        key, (struct vt_handle){.kind = VT_HANDLE_LOCATION, .site = vt_define_line(file, line)});
}

int vt_api_stack_location(const void *caller, int skip, int depth)
{
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    struct vt_levels levels = vt_event_levels;
    levels.skip = skip < 0 ? levels.skip : MIN(skip, VT_LEVELS_MAX);
    levels.depth = depth < 0 ? levels.depth : MIN(depth, VT_LEVELS_MAX);
    struct vt_thread *thread = vt_thread();
    uint32_t site = thread ? vt_path(thread, caller, levels) : 0;
    return vt_handle_add(vt_handle_key(VT_HANDLE_LOCATION, "", ~(uint64_t)site),
                         (struct vt_handle){.kind = VT_HANDLE_LOCATION, .site = site});
}

/* The filter applies it to calls and ranges, so that nobody else has to look for it. */
int vt_api_next_location(int location)
{
    uint32_t site;
    if (!vt_api_is_running())
        return VT_ERR_NOTINITIALIZED;
    if (!vt_api_site(location, &site))
        return VT_ERR_BADSCLID;
    struct vt_thread *thread = vt_thread();
    if (thread != NULL) {
        thread->next_site = site;
        vt_filter_start();
    }
    return VT_OK;
}

uint32_t vt_api_event_site(struct vt_thread *thread, uint32_t site, const void *caller)
{
    site = site != 0 ? site : thread->next_site;
    thread->next_site = 0;
    if (site != 0 || vt_trace_state() != VT_TRACE_RECORDING)
        return site;
    return vt_path(thread, caller, vt_event_levels);
}
