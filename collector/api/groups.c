/* Named groups of processes and threads: the program's and those of the option GROUP. */
#include "collector/api/handles.h"
#include "collector/core/events/record.h"
#include "collector/core/streams/definitions.h"
#include "config/config.h"
#include "util/log.h"
#include "util/rank_list.h"

#include <stdlib.h>
#include <strings.h>

typedef VT_ARRAY(struct vt_members) member_list;

static int single_member(int rank, int thread)
{
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    if (rank < 0 || rank >= vt_api_process.world_size)
        return -VT_ERR_BADINDEX;
    return vt_handle_add(
        vt_handle_key(VT_HANDLE_GROUP, "", (uint64_t)rank << 32 | (uint32_t)thread),
        (struct vt_handle){.kind = VT_HANDLE_GROUP,
                           .members = &(struct vt_members){rank, rank, thread},
                           .member_count = 1});
}

int vt_api_process_id(int rank)
{
    return single_member(rank, STF_ANY);
}

int vt_api_thread_id(int rank, int index)
{
    return single_member(index >= 0 && index <= VT_LAST_THREAD_INDEX ? rank : -1, index);
}

static bool add_members(member_list *list, struct vt_members more)
{
    struct vt_members *last = list->count > 0 ? &list->items[list->count - 1] : NULL;
    if (last == NULL || last->thread != more.thread || last->last + 1 != more.first)
        return VT_ARRAY_PUSH(list, more);
    last->last = more.last;
    return true;
}

static int gather_members(member_list *list, int count, const int *ids)
{
    const struct vt_members everyone = {0, vt_api_process.world_size - 1, STF_ANY};
    for (int i = 0; i < count; i++) {
        const struct vt_handle *group = vt_handle_get(ids[i], VT_HANDLE_GROUP);
        if (group == NULL && (ids[i] < VT_GROUP_THREAD || ids[i] > VT_GROUP_CLUSTER))
            return VT_ERR_BADARG;
        for (size_t j = 0; j < (group ? group->member_count : 1); j++) {
            if (!add_members(list, group ? group->members[j] : everyone))
                return VT_ERR_NOMEMORY;
        }
    }
    return VT_OK;
}

static int add_group(uint64_t key, const char *name, int count, const int *ids)
{
    member_list list = {0};
    int result = -gather_members(&list, count, ids);
    if (result == VT_OK)
        result = vt_handle_add(key, (struct vt_handle){.kind = VT_HANDLE_GROUP,
                                                       .name = name,
                                                       .members = list.items,
                                                       .member_count = list.count});
    for (size_t i = 0; result > 0 && i < list.count; i++)
        VT_DEFINE(STF_GROUP, name, list.items[i].first, list.items[i].last, list.items[i].thread);
    free(list.items);
    return result;
}

int vt_api_group(const char *name, int count, const int *ids)
{
    if (!vt_api_is_running())
        return -VT_ERR_NOTINITIALIZED;
    if (name == NULL || *name == '\0' || count < 0 || (count > 0 && ids == NULL))
        return -VT_ERR_BADARG;
    uint64_t key =
        vt_handle_key(VT_HANDLE_GROUP, name, vt_hash_bytes(0, ids, (size_t)count * sizeof *ids));
    vt_lock();
    int number = vt_handle_find(key);
    if (number == 0)
        number = add_group(key, name, count, ids);
    vt_unlock();
    return number;
}

/* Whether `word`, in the line of GROUP after the `earlier` ones, takes in this process. */
static bool includes_me(const char *word, size_t earlier, const bool *is_member)
{
    const struct vt_word_list *lines = vt_config()->groups.items;
    if (vt_triplets_valid(word))
        return vt_triplets_contain(word, vt_api_process.rank, vt_api_process.world_size);
    bool known = strcasecmp(word, "All_Processes") == 0;
    bool included = known;
    for (size_t i = 0; i < earlier; i++) {
        if (strcasecmp(word, lines[i].words[0]) == 0) {
            known = true;
            included |= is_member[i];
        }
    }
    if (!known && vt_api_process.rank == 0)
        vt_log_warn("GROUP %s: \"%s\" is neither a triplet nor an earlier group, and is left out",
                    lines[earlier].words[0], word);
    return included;
}

/* Each process writes down its own memberships, so the cost does not grow with the job. */
void vt_api_define_configured_groups(void)
{
    const vt_word_lists *lines = &vt_config()->groups;
    bool *is_member = lines->count > 0 ? calloc(lines->count, sizeof *is_member) : NULL;
    for (size_t i = 0; is_member != NULL && i < lines->count; i++) {
        const struct vt_word_list *line = &lines->items[i];
        for (size_t word = 1; word < line->count; word++)
            is_member[i] |= includes_me(line->words[word], i, is_member);
        if (is_member[i])
            VT_DEFINE(STF_GROUP, line->words[0], vt_api_process.rank, vt_api_process.rank, STF_ANY);
    }
    free(is_member);
}
