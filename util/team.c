#include "util/team.h"

#include "util/must.h"

const struct vt_team vt_team_alone = {.size = 1};

void *vt_bytes_extend(vt_bytes *bytes, size_t size)
{
    if (bytes->count + size > bytes->capacity || bytes->items == NULL) {
        bytes->capacity = MAX(bytes->count + size, 2 * bytes->capacity);
        bytes->items = realloc(bytes->items, bytes->capacity + 1);
        must(bytes->items != NULL);
    }
    bytes->count += size;
    return bytes->items + bytes->count - size;
}

void vt_bytes_add(vt_bytes *bytes, const void *data, size_t size)
{
    if (size > 0)
        memcpy(vt_bytes_extend(bytes, size), data, size);
}

static void transfer(const struct vt_team *team, const struct iovec *out,
                     const struct vt_team_header *headers, vt_bytes *in)
{
    struct iovec *places = must_allocate(team->size, sizeof *places);
    size_t total = 0;
    for (uint32_t i = 0; i < team->size; i++)
        total += headers[i].size;
    uint8_t *at = vt_bytes_extend(in, total);
    for (uint32_t i = 0; i < team->size; at += headers[i++].size)
        places[i] = (struct iovec){at, headers[i].size};
    team->transfer(team, out, places);
    free(places);
}

void vt_team_exchange(const struct vt_team *team, const struct iovec *out, vt_bytes *in,
                      int64_t least[VT_TEAM_VALUES])
{
    if (out != NULL)
        in->count = 0;
    if (team->size == 1) {
        if (out != NULL)
            vt_bytes_add(in, out->iov_base, out->iov_len);
        return;
    }
    struct vt_team_header *told = must_allocate(2 * (size_t)team->size, sizeof *told);
    struct vt_team_header *heard = told + team->size;
    for (uint32_t i = 0; i < team->size; i++) {
        told[i].size = out ? out[i].iov_len : 0;
        if (least != NULL)
            memcpy(told[i].values, least, sizeof told[i].values);
    }
    team->swap_headers(team, told, heard);
    for (uint32_t i = 0; i < team->size; i++) {
        if (heard[i].leaving)
            team->abandon();
        for (size_t j = 0; least != NULL && j < VT_TEAM_VALUES; j++)
            least[j] = MIN(least[j], heard[i].values[j]);
    }
    if (out != NULL)
        transfer(team, out, heard, in);
    free(told);
}

void vt_team_leave(const struct vt_team *team)
{
    if (team->size == 1)
        return;
    struct vt_team_header *told = must_allocate(2 * (size_t)team->size, sizeof *told);
    for (uint32_t i = 0; i < team->size; i++)
        told[i].leaving = true;
    team->swap_headers(team, told, told + team->size);
    free(told);
}

vt_bytes vt_team_deal(const struct vt_team *team, vt_bytes *out)
{
    struct iovec *parts = must_allocate(team->size, sizeof *parts);
    for (uint32_t i = 0; i < team->size; i++)
        parts[i] = (struct iovec){out[i].items, out[i].count};
    vt_bytes in = {0};
    vt_team_exchange(team, parts, &in, NULL);
    for (uint32_t i = 0; i < team->size; i++)
        free(out[i].items);
    free(parts);
    free(out);
    return in;
}

int64_t vt_team_min(const struct vt_team *team, int64_t value)
{
    int64_t least[VT_TEAM_VALUES] = {value};
    vt_team_exchange(team, NULL, NULL, least);
    return least[0];
}

int64_t vt_team_max(const struct vt_team *team, int64_t value)
{
    return ~vt_team_min(team, ~value);
}

int64_t vt_team_sum(const struct vt_team *team, int64_t value)
{
    VT_ARRAY(uint64_t) parts = {0};
    MUST_PUSH(&parts, (uint64_t)value);
    VT_TEAM_GATHER_ALL(team, &parts);
    uint64_t sum = 0;
    for (size_t i = 0; i < parts.count; i++)
        sum += parts.items[i];
    free(parts.items);
    return (int64_t)sum;
}

void vt_team_join(const struct vt_team *team, void *items, size_t *count, size_t *capacity,
                  size_t item_size, bool for_all)
{
    if (team->size == 1)
        return;
    void *own;
    memcpy(&own, items, sizeof own);
    struct iovec *out = must_allocate(team->size, sizeof *out);
    for (uint32_t i = 0; i < (for_all ? team->size : 1); i++)
        out[i] = (struct iovec){own, *count * item_size};
    vt_bytes all = {0};
    vt_team_exchange(team, out, &all, NULL);
    free(out);
    free(own);
    memcpy(items, &all.items, sizeof own);
    *count = *capacity = all.count / item_size;
}

char *vt_team_first_error(const struct vt_team *team, char *error)
{
    VT_ARRAY(char) texts = {error, error ? strlen(error) + 1 : 0, 0};
    VT_TEAM_GATHER_ALL(team, &texts);
    if (texts.count > 0)
        return texts.items;
    free(texts.items);
    return NULL;
}
