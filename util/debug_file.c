#include "util/debug_file.h"

#include "autoconfig.h"
#include "util/array.h"
#include "util/compiler.h"
#include "util/map.h"

#include <stddef.h>

#ifdef HAVE_LIBDW

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* One range of a function's code. */
struct extent {
    Dwarf_Addr start, end;
    Dwarf_Die function;
};

struct symbol_table {
    Elf *elf;
    const Elf64_Sym *entries;
    size_t count;
    Elf64_Word names;
};

/* The functions of a symbol table, by address and then by position. */
struct function_index {
    bool is_made;
    struct symbol_table table;
    VT_ARRAY(const Elf64_Sym *) sorted;
};

/* libdwfl would do the searching, but it may ask a debuginfod server, from inside the job. */
struct vt_debug_file {
    Elf *code;
    Elf *separate; /* the debug data of a stripped file, or NULL */
    Dwarf *dwarf;
    unsigned look_ups;
    struct function_index all_symbols, exported_symbols;
    struct vt_map indexed_units;
    VT_ARRAY(struct extent) extents; /* of those units */
};

static Elf *map_elf(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    if (elf != NULL && (elf64_getehdr(elf) == NULL || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        elf_end(elf);
        elf = NULL;
    }
    close(descriptor);
    return elf;
}

static Elf *map_by_build_id(Elf *code)
{
    enum {
        LONGEST_ID = 64
    };
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(code, &id);
    if (size < 2 || size > LONGEST_ID)
        return NULL;
    char digits[2 * LONGEST_ID + 1];
    for (ssize_t i = 0; i < size; i++)
        snprintf(digits + 2 * i, 3, "%02x", ((const unsigned char *)id)[i]);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", digits, digits + 2);
    return map_elf(path);
}

static bool is_same_build(Elf *code, Elf *separate)
{
    const void *ids[2];
    ssize_t size = dwelf_elf_gnu_build_id(code, &ids[0]);
    return size <= 0 || (dwelf_elf_gnu_build_id(separate, &ids[1]) == size &&
                         memcmp(ids[0], ids[1], (size_t)size) == 0);
}

static Elf *map_by_debug_link(Elf *code, const char *code_path)
{
    GElf_Word crc;
    const char *name = dwelf_elf_gnu_debuglink(code, &crc);
    char path[PATH_MAX];
    if (name == NULL || realpath(code_path, path) == NULL)
        return NULL;
    char *base = strrchr(path, '/') + 1;
    snprintf(base, sizeof path - (size_t)(base - path), "%s", name);
    Elf *separate = map_elf(path);
    if (separate == NULL || is_same_build(code, separate))
        return separate;
    elf_end(separate);
    return NULL;
}

struct vt_debug_file *vt_debug_file_open(const char *path)
{
    elf_version(EV_CURRENT);
    struct vt_debug_file *file = calloc(1, sizeof *file);
    if (file == NULL || (file->code = map_elf(path)) == NULL) {
        free(file);
        return NULL;
    }
    file->dwarf = dwarf_begin_elf(file->code, DWARF_C_READ, NULL);
    if (file->dwarf == NULL && ((file->separate = map_by_build_id(file->code)) != NULL ||
                                (file->separate = map_by_debug_link(file->code, path)) != NULL))
        file->dwarf = dwarf_begin_elf(file->separate, DWARF_C_READ, NULL);
    return file;
}

void vt_debug_file_close(struct vt_debug_file *file)
{
    if (file == NULL)
        return;
    free(file->extents.items);
    free(file->all_symbols.sorted.items);
    free(file->exported_symbols.sorted.items);
    vt_map_clear(&file->indexed_units);
    dwarf_end(file->dwarf);
    elf_end(file->separate);
    elf_end(file->code);
    free(file);
}

static struct symbol_table table_of(Elf *elf, Elf64_Word type)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const Elf_Data *data =
            header && header->sh_type == type ? elf_getdata(section, NULL) : NULL;
        if (data != NULL && data->d_buf != NULL)
            return (struct symbol_table){elf, data->d_buf, data->d_size / sizeof(Elf64_Sym),
                                         header->sh_link};
    }
    return (struct symbol_table){0};
}

enum vt_debug_detail vt_debug_file_detail(const struct vt_debug_file *file)
{
    if (file->dwarf != NULL)
        return VT_DEBUG_LINES;
    bool has_symbols = table_of(file->separate ? file->separate : file->code, SHT_SYMTAB).count > 0;
    return has_symbols ? VT_DEBUG_FUNCTIONS : VT_DEBUG_EXPORTS;
}

static int compare_symbols(const void *left, const void *right)
{
    const Elf64_Sym *a = *(const Elf64_Sym *const *)left;
    const Elf64_Sym *b = *(const Elf64_Sym *const *)right;
    if (a->st_value != b->st_value)
        return a->st_value < b->st_value ? -1 : 1;
    return (a > b) - (a < b);
}

static void make_index(struct function_index *index, Elf *elf, Elf64_Word type)
{
    *index = (struct function_index){.is_made = true, .table = table_of(elf, type)};
    for (size_t i = 0; i < index->table.count; i++) {
        const Elf64_Sym *entry = &index->table.entries[i];
        if (entry->st_size > 0 && ELF64_ST_TYPE(entry->st_info) == STT_FUNC &&
            !VT_ARRAY_PUSH(&index->sorted, entry))
            break;
    }
    if (index->sorted.count > 1)
        qsort(index->sorted.items, index->sorted.count, sizeof(const Elf64_Sym *), compare_symbols);
}

/* Of several names for the same code, the first in the table counts. */
static const char *function_in_table(struct function_index *index, Elf *elf, Elf64_Word type,
                                     uintptr_t address, Elf64_Sym *found)
{
    enum {
        MOST_INNER_ENTRIES = 64 /* other names, and entry points within a function */
    };
    if (!index->is_made)
        make_index(index, elf, type);
    size_t after = 0;
    for (size_t end = index->sorted.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (index->sorted.items[middle]->st_value <= address)
            after = middle + 1;
        else
            end = middle;
    }
    const Elf64_Sym *first = NULL;
    for (size_t i = after; i > 0 && after - i < MOST_INNER_ENTRIES; i--) {
        const Elf64_Sym *entry = index->sorted.items[i - 1];
        if (first != NULL && entry->st_value != first->st_value)
            break;
        if (address - entry->st_value < entry->st_size)
            first = entry;
    }
    if (first == NULL)
        return NULL;
    *found = *first;
    return elf_strptr(elf, index->table.names, first->st_name);
}

const char *vt_debug_file_object(const struct vt_debug_file *file, uintptr_t offset,
                                 uintptr_t *start, uintptr_t *end)
{
    struct symbol_table table = table_of(file->separate ? file->separate : file->code, SHT_SYMTAB);
    if (table.count == 0)
        table = table_of(file->code, SHT_DYNSYM);
    const Elf64_Sym *best = NULL;
    uintptr_t page = offset & ~(uintptr_t)(getpagesize() - 1);
    *start = page;
    *end = page + (uintptr_t)getpagesize();
    for (const Elf64_Sym *entry = table.entries; table.count > 0; table.count--, entry++) {
        uintptr_t its_end = entry->st_value + entry->st_size;
        if (ELF64_ST_TYPE(entry->st_info) != STT_OBJECT || entry->st_shndx == SHN_UNDEF)
            continue;
        if (its_end <= offset)
            *start = its_end > *start ? its_end : *start;
        else if (entry->st_value > offset)
            *end = entry->st_value < *end ? entry->st_value : *end;
        else if (best == NULL || entry->st_size > best->st_size)
            best = entry;
    }
    if (best == NULL)
        return NULL;
    *start = best->st_value;
    *end = best->st_value + best->st_size;
    return elf_strptr(table.elf, table.names, best->st_name);
}

static const char *function_at(struct vt_debug_file *file, uintptr_t address, Elf64_Sym *found)
{
    const char *name =
        function_in_table(&file->all_symbols, file->separate ? file->separate : file->code,
                          SHT_SYMTAB, address, found);
    return name
               ? name
               : function_in_table(&file->exported_symbols, file->code, SHT_DYNSYM, address, found);
}

/* clang writes no address index, so the units may have to be searched. */
static bool find_unit(Dwarf *dwarf, uintptr_t address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit) != NULL)
        return true;
    for (Dwarf_CU *cursor = NULL;
         dwarf_get_units(dwarf, cursor, &cursor, NULL, NULL, unit, NULL) == 0;) {
        if (dwarf_haspc(unit, address) > 0)
            return true;
    }
    return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *name_of(Dwarf_Die *function)
{
    const char *name = text_attribute(function, DW_AT_linkage_name);
    return name ? name : text_attribute(function, DW_AT_name);
}

static void index_functions(struct vt_debug_file *file, Dwarf_Die *parent, int depth)
{
    enum {
        DEEPEST = 64
    };
    Dwarf_Die die;
    for (int status = dwarf_child(parent, &die); status == 0 && depth < DEEPEST;
         status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        struct extent extent = {.function = die};
        Dwarf_Addr base;
        for (ptrdiff_t next = 0;
             tag == DW_TAG_subprogram &&
             (next = dwarf_ranges(&die, next, &base, &extent.start, &extent.end)) > 0;) {
            /* The linker leaves the functions that it drops at address 0. */
            if (extent.start > 0 && !VT_ARRAY_PUSH(&file->extents, extent))
                return;
        }
        if (tag != DW_TAG_inlined_subroutine)
            index_functions(file, &die, depth + 1);
    }
}

/* dwarf_getscopes() would search the whole unit each time, which in C++ takes milliseconds. */
static bool find_function(struct vt_debug_file *file, Dwarf_Die *unit, uintptr_t address,
                          Dwarf_Die *function)
{
    uint64_t key = dwarf_dieoffset(unit);
    if (vt_map_find(&file->indexed_units, key) == NULL &&
        vt_map_put_number(&file->indexed_units, key, 1))
        index_functions(file, unit, 0);
    const struct extent *extent = file->extents.items;
    size_t left = file->extents.count;
    for (; left > 0 && (address < extent->start || address >= extent->end); left--)
        extent++;
    if (left > 0)
        *function = extent->function;
    return left > 0;
}

bool vt_debug_file_function(struct vt_debug_file *file, uintptr_t offset, void *unit,
                            void *function)
{
    return file->dwarf != NULL && find_unit(file->dwarf, offset, unit) &&
           find_function(file, unit, offset, function);
}

/* The calls that were inlined at an address, outermost first. */
struct inlinings {
    int count;
    Dwarf_Die calls[64];
};

static void find_inlinings(struct vt_debug_file *file, Dwarf_Die *unit, uintptr_t address,
                           struct inlinings *inlinings)
{
    Dwarf_Die die;
    inlinings->count = 0;
    if (!find_function(file, unit, address, &die))
        return;
    for (int status = dwarf_child(&die, &die); status == 0;) {
        bool inside = dwarf_haspc(&die, address) > 0;
        if (inside && dwarf_tag(&die) == DW_TAG_inlined_subroutine) {
            if (inlinings->count == (int)VT_COUNT_OF(inlinings->calls))
                inlinings->count--;
            inlinings->calls[inlinings->count++] = die;
        }
        status = inside ? dwarf_child(&die, &die) : dwarf_siblingof(&die, &die);
    }
}

static void set_line(Dwarf_Die *unit, struct vt_symbol *symbol, const char *source, int line)
{
    if (source == NULL || line == 0)
        return;
    symbol->line = line;
    const char *folder = source[0] == '/' ? NULL : text_attribute(unit, DW_AT_comp_dir);
    if (folder != NULL && folder[0] == '/')
        snprintf(symbol->file, sizeof symbol->file, "%s/%s", folder, source);
    else
        snprintf(symbol->file, sizeof symbol->file, "%s", source);
}

static void describe_line(Dwarf_Die *unit, struct vt_symbol *symbol)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, symbol->offset);
    int number;
    if (dwarf_lineno(line, &number) == 0)
        set_line(unit, symbol, dwarf_linesrc(line, NULL, NULL), number);
}

static bool is_in_nvtx(const struct vt_symbol *symbol)
{
    return strstr(symbol->file, "/nvtx3/") != NULL;
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return number;
}

static void describe_inlined_call(Dwarf_Die *unit, Dwarf_Die *call, struct vt_symbol *symbol)
{
    Dwarf_Files *files;
    symbol->line = 0;
    symbol->file[0] = '\0';
    if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
        set_line(unit, symbol,
                 dwarf_filesrc(files, number_attribute(call, DW_AT_call_file), NULL, NULL),
                 (int)number_attribute(call, DW_AT_call_line));
}

/* Sets the line at that level, and returns its function if that is inlined. NVTX's functions are no
 * levels: they are inlined from its headers, and users look for the line that calls them. */
static const char *describe_level(struct vt_debug_file *file, Dwarf_Die *unit, int level,
                                  struct vt_symbol *symbol)
{
    struct inlinings inlinings;
    find_inlinings(file, unit, symbol->offset, &inlinings);
    describe_line(unit, symbol);
    while (inlinings.count > 0 && (is_in_nvtx(symbol) || level-- > 0))
        describe_inlined_call(unit, &inlinings.calls[--inlinings.count], symbol);
    symbol->is_inlined = inlinings.count > 0;
    return symbol->is_inlined ? name_of(&inlinings.calls[inlinings.count - 1]) : NULL;
}

/* The pages are clean and come back on demand; meanwhile they should not count against the job. */
static void drop_pages(Elf *elf)
{
    size_t size;
    char *image = elf ? elf_rawfile(elf, &size) : NULL;
    if (image != NULL && (uintptr_t)image % (uintptr_t)getpagesize() == 0)
        madvise(image, size, MADV_DONTNEED);
}

/* Look-ups come in thousands, and each would fault the same pages in again. */
static void note_look_up(struct vt_debug_file *file)
{
    enum {
        LOOK_UPS_PER_DROP = 128
    };
    unsigned count = ++file->look_ups;
    if (count % LOOK_UPS_PER_DROP == 0 || (count & (count - 1)) == 0) {
        drop_pages(file->code);
        drop_pages(file->separate);
    }
}

void vt_debug_file_describe(struct vt_debug_file *file, int level, struct vt_symbol *symbol)
{
    const char *name = NULL;
    Dwarf_Die unit;
    if (file->dwarf != NULL && find_unit(file->dwarf, symbol->offset, &unit))
        name = describe_level(file, &unit, level, symbol);
    Elf64_Sym entry;
    if (name == NULL)
        name = function_at(file, symbol->offset, &entry);
    if (name != NULL)
        snprintf(symbol->function, sizeof symbol->function, "%s", name);
    note_look_up(file);
}

void vt_debug_file_locate(struct vt_debug_file *file, struct vt_code_place *place)
{
    uintptr_t address = place->symbol.offset;
    const char *inlined = NULL;
    Dwarf_Die unit;
    if (file->dwarf != NULL && find_unit(file->dwarf, address, &unit)) {
        describe_line(&unit, &place->symbol);
        struct inlinings inlinings;
        find_inlinings(file, &unit, address, &inlinings);
        inlined = inlinings.count > 0 ? name_of(&inlinings.calls[inlinings.count - 1]) : NULL;
    }
    Elf64_Sym entry = {0};
    const char *function = function_at(file, address, &entry);
    place->function = function ? function : "";
    place->inlined = inlined ? inlined : "";
    place->start = entry.st_value;
    place->end = entry.st_value + entry.st_size;
    place->build = vt_debug_file_build(file);
    note_look_up(file);
}

uint64_t vt_debug_file_build(const struct vt_debug_file *file)
{
    const void *id;
    ssize_t length = dwelf_elf_gnu_build_id(file->code, &id);
    if (length > 0)
        return vt_hash_bytes(0, id, (size_t)length);
    size_t size = 0;
    elf_rawfile(file->code, &size);
    return vt_hash_add(0, size);
}

#else

struct vt_debug_file *vt_debug_file_open(const char *path)
{
    (void)path;
    return NULL;
}

void vt_debug_file_close(struct vt_debug_file *file)
{
    (void)file;
}

void vt_debug_file_describe(struct vt_debug_file *file, int level, struct vt_symbol *symbol)
{
    (void)file;
    (void)level;
    (void)symbol;
}

void vt_debug_file_locate(struct vt_debug_file *file, struct vt_code_place *place)
{
    (void)file;
    (void)place;
}

enum vt_debug_detail vt_debug_file_detail(const struct vt_debug_file *file)
{
    (void)file;
    return VT_DEBUG_EXPORTS;
}

uint64_t vt_debug_file_build(const struct vt_debug_file *file)
{
    (void)file;
    return 0;
}

#endif
