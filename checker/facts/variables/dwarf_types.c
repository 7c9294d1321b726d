#include "autoconfig.h"

#ifdef HAVE_LIBDW

#include "checker/facts/variables/dwarf_types.h"

#include "util/map.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEEPEST = 24
};

static const struct checker_shape unknown = {.kind = CHECKER_OPAQUE, .name = ""};

static const struct checker_shape *shape_of(Dwarf_Die *owner, int depth);

const char *checker_dwarf_text(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

static bool number_of(Dwarf_Die *die, unsigned attribute, Dwarf_Word *number)
{
    Dwarf_Attribute found;
    return dwarf_formudata(dwarf_attr(die, attribute, &found), number) == 0;
}

struct checker_source_line checker_dwarf_line(Dwarf_Line *row)
{
    struct checker_source_line place = {0};
    if (dwarf_lineno(row, &place.line) == 0)
        place.file = dwarf_linesrc(row, NULL, NULL);
    return place;
}

struct checker_source_line checker_dwarf_inlined_at(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Word file = 0, line = 0;
    Dwarf_Files *files = NULL;
    bool is_known = number_of(inlined, DW_AT_call_file, &file) &&
                    number_of(inlined, DW_AT_call_line, &line) &&
                    dwarf_getsrcfiles(unit, &files, NULL) == 0;
    return (struct checker_source_line){is_known ? dwarf_filesrc(files, file, NULL, NULL) : NULL,
                                        (int)line};
}

/* Sees through typedefs and qualifiers. */
static bool type_of(Dwarf_Die *owner, Dwarf_Die *type)
{
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr_integrate(owner, DW_AT_type, &found), type) &&
           dwarf_peel_type(type, type) == 0;
}

static struct checker_shape *new_shape(enum checker_shape_kind kind, int64_t size, const char *name,
                                       size_t fields)
{
    struct checker_shape *shape = malloc(sizeof *shape + fields * sizeof *shape->fields);
    if (shape)
        *shape = (struct checker_shape){.kind = kind, .size = size, .name = name ? name : ""};
    return shape;
}

static struct checker_shape *new_array(int64_t size, const struct checker_shape *element)
{
    struct checker_shape *array = element ? new_shape(CHECKER_ARRAY, size, NULL, 0) : NULL;
    if (array)
        array->element = element;
    return array;
}

static struct checker_shape *read_scalar(Dwarf_Die *type, int64_t size)
{
    Dwarf_Word encoding = 0;
    const char *name = checker_dwarf_text(type, DW_AT_name);
    number_of(type, DW_AT_encoding, &encoding);
    if (encoding == DW_ATE_complex_float) {
        struct checker_shape *part = new_shape(CHECKER_REAL, size / 2, name, 0);
        struct checker_shape *pair = new_array(size, part);
        if (!pair)
            free(part);
        return pair;
    }
    bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    bool is_unsigned = encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char;
    struct checker_shape *scalar =
        new_shape(encoding == DW_ATE_float                                   ? CHECKER_REAL
                  : !is_signed && !is_unsigned && encoding != DW_ATE_boolean ? CHECKER_OPAQUE
                  : size > 1                                                 ? CHECKER_INTEGER
                                                                             : CHECKER_BYTE,
                  size, name, 0);
    if (scalar && (is_signed || is_unsigned) && strncmp(scalar->name, "char", strlen("char")) != 0)
        scalar->sign = is_signed ? CHECKER_SIGNED : CHECKER_UNSIGNED;
    return scalar;
}

static bool is_member(Dwarf_Die *die)
{
    int tag = dwarf_tag(die);
    return (tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
           !dwarf_hasattr(die, DW_AT_declaration);
}

static void add_field(struct checker_shape *record, Dwarf_Die *member, int depth)
{
    Dwarf_Word offset = 0;
    const struct checker_shape *shape = shape_of(member, depth);
    if (shape->size == 0 || dwarf_hasattr(member, DW_AT_bit_size) ||
        !number_of(member, DW_AT_data_member_location, &offset) ||
        (shape->kind == CHECKER_RECORD && shape->field_count == 0) ||
        dwarf_tag(member) == DW_TAG_inheritance) /* whose padding the heir may use */
        record->is_incomplete = true;
    else
        record->fields[record->field_count++] =
            (struct checker_field){(int64_t)offset, shape, checker_dwarf_text(member, DW_AT_name)};
}

static struct checker_shape *read_record(Dwarf_Die *type, int64_t size, int depth)
{
    Dwarf_Die die;
    size_t members = 0;
    for (int end = dwarf_child(type, &die); !end; end = dwarf_siblingof(&die, &die))
        members += is_member(&die);
    struct checker_shape *record = new_shape(CHECKER_RECORD, size, NULL, members);
    for (int end = dwarf_child(type, &die); record && !end; end = dwarf_siblingof(&die, &die)) {
        if (is_member(&die))
            add_field(record, &die, depth);
    }
    if (record && members == 0)
        record->is_incomplete = true;
    return record;
}

static struct checker_shape *read_shape(Dwarf_Die *type, int depth)
{
    Dwarf_Word size = 0;
    if (dwarf_hasattr(type, DW_AT_data_location) || dwarf_aggregate_size(type, &size) != 0 ||
        size > INT64_MAX)
        size = 0;
    switch (dwarf_tag(type)) {
    case DW_TAG_base_type:
        return read_scalar(type, (int64_t)size);
    case DW_TAG_enumeration_type:
        return new_shape(size > 1 ? CHECKER_INTEGER : CHECKER_BYTE, (int64_t)size, "an enum", 0);
    case DW_TAG_array_type:
        if (dwarf_hasattr(type, DW_AT_GNU_vector))
            break;
        return new_array((int64_t)size, shape_of(type, depth));
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return read_record(type, (int64_t)size, depth);
    default:
        break;
    }
    return new_shape(CHECKER_OPAQUE, (int64_t)size, NULL, 0);
}

static const struct checker_shape *shape_of(Dwarf_Die *owner, int depth)
{
    static struct vt_map known;
    Dwarf_Die type;
    if (depth == DEEPEST || !type_of(owner, &type))
        return &unknown;
    uint64_t key = (uintptr_t)type.addr;
    struct checker_shape *shape = vt_map_get(&known, key);
    if (!shape && (shape = read_shape(&type, depth + 1)))
        vt_map_put(&known, key, shape);
    return shape ? shape : &unknown;
}

const struct checker_shape *checker_dwarf_shape(Dwarf_Die *owner)
{
    return shape_of(owner, 0);
}

/* Three pointers and an allocator of the standard library's own tell it from any namesake. */
static const struct checker_shape *vector_element(Dwarf_Die *type)
{
    const char *name = checker_dwarf_text(type, DW_AT_name);
    Dwarf_Die die;
    if (!name || strncmp(name, "vector<", strlen("vector<")) != 0 ||
        !strstr(name, "::allocator<") || dwarf_bytesize(type) != 3 * sizeof(void *))
        return NULL;
    for (int end = dwarf_child(type, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_template_type_parameter)
            return checker_shape_element(shape_of(&die, 0));
    }
    return NULL;
}

enum checker_form checker_dwarf_form(Dwarf_Die *variable)
{
    Dwarf_Die type;
    if (!type_of(variable, &type) || dwarf_hasattr(&type, DW_AT_associated))
        return CHECKER_FORM_OTHER;
    if (dwarf_hasattr(&type, DW_AT_allocated) || vector_element(&type))
        return CHECKER_FORM_CONTAINER;
    int tag = dwarf_tag(&type);
    return tag == DW_TAG_array_type || tag == DW_TAG_structure_type || tag == DW_TAG_string_type
               ? CHECKER_FORM_AGGREGATE
               : CHECKER_FORM_OTHER;
}

const struct checker_shape *checker_dwarf_pointee(Dwarf_Die *variable)
{
    Dwarf_Die type;
    if (!type_of(variable, &type))
        return NULL;
    int tag = dwarf_tag(&type);
    if (tag == DW_TAG_class_type)
        return vector_element(&type);
    bool points = tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
                  (tag == DW_TAG_array_type && dwarf_hasattr(&type, DW_AT_data_location));
    return points ? checker_shape_element(shape_of(&type, 0)) : NULL;
}

#endif
