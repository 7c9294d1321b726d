#include "checker/facts/variables/shape.h"

static const struct checker_field *field_at(const struct checker_shape *record, int64_t offset)
{
    for (size_t i = 0; i < record->field_count; i++) {
        const struct checker_field *field = &record->fields[i];
        if (offset >= field->offset && offset - field->offset < field->shape->size)
            return field;
    }
    return NULL;
}

bool checker_shape_spot(const struct checker_shape *shape, int64_t offset,
                        struct checker_spot *spot)
{
    *spot = (struct checker_spot){0};
    while (offset >= 0 && offset < shape->size && shape->kind != CHECKER_OPAQUE) {
        if (shape->kind == CHECKER_ARRAY) {
            shape = shape->element;
            spot->is_lone_member = false;
            offset = shape->size > 0 ? offset % shape->size : -1;
            continue;
        }
        if (shape->kind != CHECKER_RECORD) {
            spot->scalar = shape;
            spot->offset = offset;
            return true;
        }
        const struct checker_field *field = field_at(shape, offset);
        if (!field)
            return !shape->is_incomplete;
        spot->field = field->name ? field->name : spot->field;
        spot->is_lone_member = true;
        offset -= field->offset;
        shape = field->shape;
    }
    return false;
}

const struct checker_shape *checker_shape_element(const struct checker_shape *shape)
{
    while (shape->kind == CHECKER_ARRAY)
        shape = shape->element;
    return shape;
}
