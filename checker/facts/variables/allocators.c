#include "checker/facts/variables/allocators.h"

#include "checker/engine/cut_short.h"
#include "collector/core/files/image.h"
#include "util/array.h"
#include "util/compiler.h"

#include <stdlib.h>
#include <string.h>

enum {
    PROBE_SIZE = 64
};

/* A static library is one module with the program, and has its code in a section of this name. */
extern const char static_start[] __asm__("__start_veritrace_text")
    __attribute__((weak, visibility("hidden")));
extern const char static_end[] __asm__("__stop_veritrace_text")
    __attribute__((weak, visibility("hidden")));

#pragma weak veritrace_heap
void sdallocx(void *block, size_t size, int flags) __attribute__((weak));

const struct checker_heap *checker_heap;

/* False if the program has allocator functions of its own. */
static bool gets_all_calls(const struct checker_heap *heap)
{
    void *(*volatile resize)(void *, size_t) = realloc;
    void *(*volatile allocate)(size_t) = malloc;
    void (*volatile release)(void *) = free;
    struct checker_heap_block found;
    void *block = allocate(PROBE_SIZE);
    bool is_seen = heap->find((uintptr_t)block, &found);
    void *grown = resize(block, 2 * PROBE_SIZE);
    is_seen &= heap->find((uintptr_t)grown, &found) && found.size == 2 * PROBE_SIZE;
    release(grown ? grown : block);
    return is_seen && !heap->find((uintptr_t)grown, &found);
}

static bool is_named(const struct vt_image *image, const char *start)
{
    return strncmp(image->name, start, strlen(start)) == 0;
}

/* The back end, the core, and the libraries that read debug information for them. */
static int adopt_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct checker_heap *heap = context;
    struct vt_image image;
    if (!vt_image_read(info, &image) || vt_image_segment(&image, heap) ||
        !(vt_image_segment(&image, &checker_heap) || is_named(&image, "libVTcore.so") ||
          is_named(&image, "libdw.so") || is_named(&image, "libelf.so")))
        return 0;
    for (size_t i = 0; i < image.segment_count; i++) {
        const Elf64_Phdr *segment = &image.segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            heap->adopt((struct checker_code){image.bias + segment->p_vaddr, segment->p_memsz});
    }
    return 0;
}

static void adopt_own_code(const struct checker_heap *heap)
{
#ifndef __SANITIZE_ADDRESS__ /* which must see our blocks */
    if (static_start)
        heap->adopt((struct checker_code){(uintptr_t)static_start,
                                          (uintptr_t)static_end - (uintptr_t)static_start});
    dl_iterate_phdr(adopt_module, (void *)heap);
#else
    (void)heap, (void)adopt_module;
#endif
}

void checker_allocators_start(checker_free_listener *on_pinned_free)
{
#ifdef __SANITIZE_THREAD__ /* which allocates in a thread that cannot run instrumented code yet */
    const struct checker_heap *heap = NULL;
#else
    const struct checker_heap *heap = &veritrace_heap;
#endif
    if (heap)
        heap->start(on_pinned_free);
    if (heap && gets_all_calls(heap)) {
        adopt_own_code(heap);
        /* A block that goes unseen, by one of jemalloc's further ways to free and resize, would
         * leave its size behind for the next. */
        checker_heap = sdallocx ? NULL : heap;
    }
    if (!checker_heap)
        CHECKER_CUT_SHORT(
            CHECKER_BIT(CHECK_MEMORY_OUT_OF_BOUNDS),
            "heap blocks are unknown, since the allocator's calls cannot be followed");
}

static bool has_direct_call(const struct vt_image *image, struct vt_relocations relocations)
{
    for (size_t i = 0; i < relocations.count; i++) {
        const Elf64_Rela *relocation = &relocations.items[i];
        const char *name = image->strings + image->symbols[ELF64_R_SYM(relocation->r_info)].st_name;
        uintptr_t target = 0;
        if (!strstr(name, "realloc") && !strstr(name, "free"))
            continue;
        memcpy(&target, (const void *)(image->bias + relocation->r_offset), sizeof target);
        /* The allocator may name its own functions, as ASan does to intercept them. */
        if (checker_heap->is_next_allocator(target) &&
            !vt_image_segment(image, (const void *)target))
            return true;
    }
    return false;
}

static int find_bypass(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size, (void)context;
    struct vt_image image;
    return vt_image_read(info, &image) &&
           (has_direct_call(&image, image.plt) || has_direct_call(&image, image.data));
}

bool checker_allocator_is_bypassed(void)
{
    static bool is_bypassed;
    is_bypassed = is_bypassed || dl_iterate_phdr(find_bypass, NULL);
    return is_bypassed;
}
