#include "front/front.h"

#include "collector/core/files/image.h"
#include "util/array.h"
#include "util/compiler.h"

#include <stdlib.h>

/* A word of a global offset table that holds a weak reference. */
struct reference {
    struct vt_image image;
    uintptr_t *word;
    const char *name;
};

struct search {
    bool (*is_named)(const char *name);
    VT_ARRAY(struct reference) found;
};

static int note_references(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    struct vt_image image;
    if (!vt_image_read(info, &image))
        return 0;
    for (size_t i = 0; i < image.data.count; i++) {
        const Elf64_Rela *relocation = &image.data.items[i];
        const Elf64_Sym *symbol = &image.symbols[ELF64_R_SYM(relocation->r_info)];
        const char *name = image.strings + symbol->st_name;
        uintptr_t *word = (uintptr_t *)(image.bias + relocation->r_offset);
        if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF &&
            search->is_named(name) &&
            !VT_ARRAY_PUSH(&search->found, (struct reference){image, word, name}))
            return 1;
    }
    return 0;
}

/* A sanitizer's run time gets here through dlsym() before it is ready, even for strncmp(). */
__attribute__((no_sanitize("address", "thread", "undefined"))) bool
front_is_optional(const char *name)
{
    static const char prefixes[][12] = {"roctx", "shmem_init", "start_pes"};
    for (size_t i = 0; i < VT_COUNT_OF(prefixes); i++) {
        size_t same = 0;
        while (prefixes[i][same] != '\0' && name[same] == prefixes[i][same])
            same++;
        if (prefixes[i][same] == '\0')
            return true;
    }
    return false;
}

/* The loader must not be called from inside dl_iterate_phdr(). */
void front_clear_weak_references(bool (*is_named)(const char *name))
{
    struct search search = {.is_named = is_named};
    dl_iterate_phdr(note_references, &search);
    for (size_t i = 0; i < search.found.count; i++) {
        const struct reference *reference = &search.found.items[i];
        if (front_is_only_stub(reference->name, (const void *)*reference->word))
            vt_image_store(&reference->image, reference->word, 0);
    }
    free(search.found.items);
}

/* MPI's names wait until it is known which MPI there is. */
static __attribute__((constructor)) void clear_optional_references(void)
{
    front_clear_weak_references(front_is_optional);
}
