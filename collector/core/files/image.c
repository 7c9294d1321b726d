#include "collector/core/files/image.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const Elf64_Phdr *segment_of_type(const struct vt_image *image, Elf64_Word type)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        if (image->segments[i].p_type == type)
            return &image->segments[i];
    }
    return NULL;
}

static uintptr_t value_of(const Elf64_Dyn *entries, int tag)
{
    while (entries->d_tag != DT_NULL && entries->d_tag != tag)
        entries++;
    return entries->d_tag == tag ? entries->d_un.d_ptr : 0;
}

/* The loader has made the addresses absolute, except in a dynamic section that it cannot write. */
bool vt_image_read(const struct dl_phdr_info *info, struct vt_image *image)
{
    *image = (struct vt_image){.name = basename(info->dlpi_name),
                               .bias = info->dlpi_addr,
                               .segments = info->dlpi_phdr,
                               .segment_count = info->dlpi_phnum};
    const Elf64_Phdr *dynamic = segment_of_type(image, PT_DYNAMIC);
    if (dynamic == NULL || !(dynamic->p_flags & PF_W))
        return false;
    const Elf64_Dyn *entries = (void *)(image->bias + dynamic->p_vaddr);
    image->symbols = (void *)value_of(entries, DT_SYMTAB);
    image->strings = (void *)value_of(entries, DT_STRTAB);
    image->gnu_hash = (void *)value_of(entries, DT_GNU_HASH);
    image->hash = (void *)value_of(entries, DT_HASH);
    image->plt = (struct vt_relocations){(void *)value_of(entries, DT_JMPREL),
                                         value_of(entries, DT_PLTRELSZ) / sizeof(Elf64_Rela)};
    size_t relative = value_of(entries, DT_RELACOUNT); /* these come first, and name no symbol */
    image->data = (struct vt_relocations){
        (void *)(value_of(entries, DT_RELA) + relative * sizeof(Elf64_Rela)),
        value_of(entries, DT_RELASZ) / sizeof(Elf64_Rela) - relative};
    return image->symbols != NULL && image->strings != NULL;
}

const Elf64_Phdr *vt_image_segment(const struct vt_image *image, const void *address)
{
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - image->bias - segment->p_vaddr < segment->p_memsz)
            return segment;
    }
    return NULL;
}

static void *function_if_named(const struct vt_image *image, uint32_t index, const char *name)
{
    const Elf64_Sym *symbol = &image->symbols[index];
    int type = ELF64_ST_TYPE(symbol->st_info);
    bool is_it = symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC) &&
                 strcmp(image->strings + symbol->st_name, name) == 0;
    return is_it ? (void *)(image->bias + symbol->st_value) : NULL;
}

/* The table: the number of buckets, the first symbol, the words of a filter, a shift; the filter;
 * the buckets; and each symbol's hash, whose lowest bit ends a chain. */
static void *find_by_gnu_hash(const struct vt_image *image, const char *name)
{
    const uint32_t *table = image->gnu_hash;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter != '\0'; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    const uint32_t *buckets = table + 4 + 2 * table[2];
    for (uint32_t index = table[0] ? buckets[hash % table[0]] : 0; index != 0; index++) {
        uint32_t chained = buckets[table[0] + index - table[1]];
        void *found = (chained ^ hash) <= 1 ? function_if_named(image, index, name) : NULL;
        if (found != NULL || chained & 1)
            return found;
    }
    return NULL;
}

void *vt_image_function(const struct vt_image *image, const char *name)
{
    if (image->gnu_hash != NULL)
        return find_by_gnu_hash(image, name);
    void *found = NULL;
    for (uint32_t index = 1; image->hash != NULL && index < image->hash[1] && !found; index++)
        found = function_if_named(image, index, name);
    return found;
}

struct search {
    const void *address;
    const char *name;
    void *found;
};

static int look_beside(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    struct vt_image image;
    if (!vt_image_read(info, &image) || vt_image_segment(&image, search->address) == NULL)
        return 0;
    search->found = vt_image_function(&image, search->name);
    return 1;
}

void *vt_function_beside(const void *address, const char *name)
{
    struct search search = {address, name, NULL};
    dl_iterate_phdr(look_beside, &search);
    return search.found;
}

bool vt_image_store(const struct vt_image *image, uintptr_t *word, uintptr_t value)
{
    const Elf64_Phdr *segment = vt_image_segment(image, word);
    if (segment == NULL)
        return false;
    size_t page_size = (size_t)getpagesize();
    uintptr_t page = (uintptr_t)word & -page_size;
    const Elf64_Phdr *relro = segment_of_type(image, PT_GNU_RELRO);
    bool is_sealed = relro != NULL && page >= ((image->bias + relro->p_vaddr) & -page_size) &&
                     page < ((image->bias + relro->p_vaddr + relro->p_memsz) & -page_size);
    bool is_read_only = is_sealed || !(segment->p_flags & PF_W);
    int rights = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (is_read_only && mprotect((void *)page, page_size, rights | PROT_WRITE) != 0)
        return false;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    if (is_read_only)
        mprotect((void *)page, page_size, rights);
    return true;
}
