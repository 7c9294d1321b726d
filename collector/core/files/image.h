/* The dynamic tables of a loaded module, read without the dynamic loader. */
#ifndef VT_COLLECTOR_CORE_FILES_IMAGE_H
#define VT_COLLECTOR_CORE_FILES_IMAGE_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct vt_relocations {
    Elf64_Rela *items;
    size_t count;
};

struct vt_image {
    const char *name; /* without its folder; empty for the executable */
    uintptr_t bias;
    const Elf64_Phdr *segments;
    size_t segment_count;
    const Elf64_Sym *symbols;
    const char *strings;
    const uint32_t *gnu_hash, *hash;
    struct vt_relocations plt, data;
};

/* False for a module without such tables. */
bool vt_image_read(const struct dl_phdr_info *info, struct vt_image *image);

/* The loaded segment that holds the address, or NULL. */
const Elf64_Phdr *vt_image_segment(const struct vt_image *image, const void *address);

/* The function of that name which the image defines, or NULL. Of an indirect function, this is
 * its resolver. */
void *vt_image_function(const struct vt_image *image, const char *name);

/* The same in the image that holds `address`. */
void *vt_function_beside(const void *address, const char *name);

/* Stores a word of the image, even a read-only one. False if the system does not allow that. */
bool vt_image_store(const struct vt_image *image, uintptr_t *word, uintptr_t value);

#endif
