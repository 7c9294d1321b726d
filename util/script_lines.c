#include "util/script_lines.h"

#include "util/map.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct vt_script_line lines[VT_MOST_SCRIPT_LINES];
static uint32_t count;
static struct vt_map numbers;

static uint32_t append(const struct vt_script_line *line, uint64_t key)
{
    size_t function_size = strlen(line->function) + 1;
    size_t file_size = strlen(line->file) + 1;
    char *texts = count < VT_MOST_SCRIPT_LINES ? malloc(function_size + file_size) : NULL;
    if (texts == NULL)
        return 0;
    lines[count] = *line;
    lines[count].function = memcpy(texts, line->function, function_size);
    lines[count].file = memcpy(texts + function_size, line->file, file_size);
    vt_map_put_number(&numbers, key, ++count);
    return count;
}

uint32_t vt_script_line_add(const struct vt_script_line *line)
{
    uint64_t key = vt_hash_text(vt_hash_text(0, line->function), line->file);
    key = vt_hash_add(key, (uint64_t)line->line);
    pthread_mutex_lock(&lock);
    uint32_t number = (uint32_t)vt_map_get_number(&numbers, key);
    if (number == 0)
        number = append(line, key);
    pthread_mutex_unlock(&lock);
    return number;
}

const struct vt_script_line *vt_script_line(uint32_t number)
{
    return &lines[number - 1];
}

const struct vt_script_line *vt_script_line_at(const void *address)
{
    return (uintptr_t)address - (uintptr_t)lines < sizeof lines ? address : NULL;
}
