#include "util/maps.h"

#include "util/process_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* "start-end permissions offset device inode name" */
static struct vt_mapping parse(char *line)
{
    struct vt_mapping mapping = {.start = strtoull(line, &line, 16)};
    mapping.end = strtoull(line + 1, &line, 16);
    memcpy(mapping.permissions, line + 1, sizeof mapping.permissions - 1);
    mapping.offset = strtoull(line + sizeof mapping.permissions, &line, 16);
    mapping.inode = strtoull(strchrnul(line + 1, ' '), &line, 10);
    *strchrnul(line, '\n') = '\0';
    mapping.name = line + strspn(line, " ");
    return mapping;
}

bool vt_maps_visit(pid_t pid, bool (*visit)(const struct vt_mapping *mapping, void *context),
                   void *context)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", (int)pid);
    FILE *maps = fopen(pid != 0 ? path : VT_PROC_SELF("maps"), "rec");
    if (maps == NULL)
        return false;
    bool goes_on = true;
    char *line = NULL;
    for (size_t capacity = 0; goes_on && getline(&line, &capacity, maps) > 0;) {
        struct vt_mapping mapping = parse(line);
        goes_on = visit(&mapping, context);
    }
    bool is_whole = goes_on && feof(maps);
    free(line);
    fclose(maps);
    return is_whole;
}
