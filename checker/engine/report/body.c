#include "checker/engine/report/body.h"

#include <string.h>

void checker_body_add(struct checker_text *body, enum checker_line_kind kind, int count,
                      const char *const fields[])
{
    for (int i = 0; i < count; i++) {
        checker_text_printf(body, "%c", i == 0 ? (int)kind : '\t');
        if (fields[i])
            checker_text_append_plain(body, fields[i], strlen(fields[i]));
    }
    checker_text_printf(body, "\n");
}

void checker_body_add_text(struct checker_text *body, const char *text)
{
    while (*text != '\0') {
        size_t size = strcspn(text, "\n");
        checker_text_printf(body, "%c", CHECKER_LINE_TEXT);
        checker_text_append_plain(body, text, size);
        checker_text_printf(body, "\n");
        text += size + (text[size] == '\n');
    }
}

bool checker_body_next(struct checker_line *line)
{
    size_t size = strcspn(line->rest, "\n");
    line->storage.size = 0;
    checker_text_append(&line->storage, line->rest, size);
    if (line->storage.size == 0) {
        checker_text_free(&line->storage);
        return false;
    }
    line->rest += size + (line->rest[size] == '\n');
    line->kind = (enum checker_line_kind)line->storage.data[0];
    char *fields = line->storage.data + 1;
    for (int i = 0; i < CHECKER_LINE_FIELDS; i++)
        line->fields[i] = fields ? strsep(&fields, "\t") : "";
    return true;
}

void checker_body_print_frame(const struct checker_line *frame, struct checker_text *text)
{
    const char *const *fields = frame->fields;
    if (*fields[CHECKER_FRAME_FUNCTION])
        checker_text_printf(text, "%s ", fields[CHECKER_FRAME_FUNCTION]);
    if (*fields[CHECKER_FRAME_FILE])
        checker_text_printf(text, "(%s:%s)", fields[CHECKER_FRAME_FILE],
                            fields[CHECKER_FRAME_LINE]);
    else
        checker_text_printf(text, "(%s%s%s)", fields[CHECKER_FRAME_MODULE],
                            *fields[CHECKER_FRAME_OFFSET] ? "+" : "", fields[CHECKER_FRAME_OFFSET]);
}

void checker_body_print(const char *body, const char *prefix, struct checker_text *text)
{
    for (struct checker_line line = {.rest = body}; checker_body_next(&line);) {
        checker_text_printf(text, "%s%s", prefix, line.kind == CHECKER_LINE_TEXT ? "" : "   ");
        if (line.kind == CHECKER_LINE_FRAME)
            checker_body_print_frame(&line, text);
        else
            checker_text_printf(
                text, "%s", line.fields[line.kind == CHECKER_LINE_CALL ? CHECKER_CALL_TEXT : 0]);
        checker_text_printf(text, "\n");
    }
}

bool checker_body_print_location(const char *body, struct checker_text *text)
{
    for (struct checker_line line = {.rest = body}; checker_body_next(&line);) {
        if (line.kind == CHECKER_LINE_FRAME) {
            checker_body_print_frame(&line, text);
            checker_text_free(&line.storage);
            return true;
        }
    }
    return false;
}
