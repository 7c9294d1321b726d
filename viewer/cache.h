/* Keeps a complete model in a file: the pages of its links, then all else, then a seal. The file
 * is for one build and one trace; anything else, or any damage, makes it count as absent. */
#ifndef VT_VIEWER_CACHE_H
#define VT_VIEWER_CACHE_H

#include "viewer/model.h"

/* Fills an empty model. On failure the model is only fit to be released. */
bool cache_read(struct model *model, const char *path);

/* Appends to model->file. */
bool cache_write(struct model *model);

#endif
