#include "collector/core/streams/packing.h"

#include "collector/core/streams/lock.h"
#include "config/config.h"

#include <stdlib.h>

struct pooled {
    struct stf_packer packer;
    struct pooled *next;
};

static struct pooled *idle;

static enum stf_codec chosen_codec(void)
{
    const struct vt_config *config = vt_config();
    if (!config->compress_raw_data || config->compression == VT_COMPRESSION_NONE)
        return STF_CODEC_NONE;
    return config->compression == VT_COMPRESSION_ZLIB ? STF_CODEC_ZLIB : stf_best_codec();
}

struct stf_packer *vt_packer_take(void)
{
    vt_lock();
    struct pooled *pooled = idle;
    if (pooled != NULL)
        idle = pooled->next;
    else if ((pooled = calloc(1, sizeof *pooled)) != NULL)
        pooled->packer.codec = chosen_codec();
    vt_unlock();
    return (struct stf_packer *)pooled;
}

void vt_packer_return(struct stf_packer *packer)
{
    if (packer == NULL)
        return;
    struct pooled *pooled = (struct pooled *)packer;
    vt_lock();
    pooled->next = idle;
    idle = pooled;
    vt_unlock();
}
