#include "front/front.h"

#include "util/array.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A word of a global offset table that holds a weak reference to an MPI name. */
struct reference {
    void **word;
    bool read_only;
};

typedef VT_ARRAY(struct reference) references;

static const Elf64_Phdr *segment_of(const struct dl_phdr_info *info, Elf64_Word type)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == type)
            return &info->dlpi_phdr[i];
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
static int note_references(struct dl_phdr_info *info, size_t size, void *found)
{
    (void)size;
    const Elf64_Phdr *dynamic = segment_of(info, PT_DYNAMIC);
    if (dynamic == NULL || !(dynamic->p_flags & PF_W))
        return 0;
    const Elf64_Dyn *entries = (void *)(info->dlpi_addr + dynamic->p_vaddr);
    const Elf64_Rela *relocations = (void *)value_of(entries, DT_RELA);
    const Elf64_Sym *symbols = (void *)value_of(entries, DT_SYMTAB);
    const char *strings = (void *)value_of(entries, DT_STRTAB);
    size_t count = value_of(entries, DT_RELASZ) / sizeof *relocations;
    if (relocations == NULL || symbols == NULL || strings == NULL)
        return 0;

    const Elf64_Phdr *relro = segment_of(info, PT_GNU_RELRO);
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
    for (size_t i = value_of(entries, DT_RELACOUNT); i < count; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK || symbol->st_shndx != SHN_UNDEF ||
            strcasestr(strings + symbol->st_name, "mpi") == NULL)
            continue;
        uintptr_t offset = relocations[i].r_offset;
        bool read_only = relro != NULL && offset >= (relro->p_vaddr & page_mask) &&
                         offset < ((relro->p_vaddr + relro->p_memsz) & page_mask);
        if (!VT_ARRAY_PUSH((references *)found,
                           (struct reference){(void **)(info->dlpi_addr + offset), read_only}))
            return 1;
    }
    return 0;
}

void front_clear_weak_references(bool (*is_absent)(const void *address))
{
    references found = {0};
    dl_iterate_phdr(note_references, &found);
    size_t page_size = (size_t)getpagesize();
    for (size_t i = 0; i < found.count; i++) {
        struct reference reference = found.items[i];
        char *page = (char *)reference.word - (uintptr_t)reference.word % page_size;
        if (!is_absent(*reference.word) ||
            (reference.read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0))
            continue;
        *reference.word = NULL;
        if (reference.read_only)
            mprotect(page, page_size, PROT_READ);
    }
    free(found.items);
}
