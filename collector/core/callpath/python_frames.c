#include "collector/core/callpath/python_frames.h"

#include "util/compiler.h"
#include "util/hash.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/param.h>

/* Offsets in the objects of all versions. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    BYTES_DATA = 32,
    STRING_STATE = 32
};

enum {
    STRING_IS_COMPACT = 1 << 5,
    REFERENCE_TAGS = 3
};

/* Offsets that depend on the version, by the names of CPython's headers, for 64-bit machines. */
static const struct layout {
    int minor_version;
    /* PyThreadState: frame, cframe or current_frame. _PyCFrame: current_frame, or -1 without it. */
    int thread_frame, c_frame_frame;
    /* A frame: f_back or previous; f_code or f_executable; f_lasti, prev_instr or instr_ptr. */
    int frame_outer, frame_code, frame_instruction;
    int index_unit; /* in bytes, of f_lasti; 0 where the instruction is a pointer */
    /* PyCodeObject: co_code_adaptive, co_filename, co_name, co_firstlineno, and co_lnotab or
     * co_linetable. */
    int code_instructions, code_file, code_name, code_first_line, code_lines;
    int string_data; /* sizeof(PyASCIIObject) */
} layouts[] = {
    {9, 24, -1, 24, 32, 104, 1, 0, 104, 112, 40, 120, 48},
    {10, 24, -1, 24, 32, 96, 2, 0, 104, 112, 40, 120, 48},
    {11, 56, 8, 48, 32, 56, 0, 184, 112, 120, 72, 136, 48},
    {12, 56, 0, 8, 0, 56, 0, 192, 112, 120, 68, 136, 40},
    {13, 72, -1, 8, 0, 56, 0, 200, 112, 120, 68, 136, 40},
    {14, 72, -1, 8, 0, 56, 0, 208, 112, 120, 68, 136, 40},
};

static struct layout layout;

/* None of these allocates, or touches what another thread may change. */
static struct {
    int (*is_initialized)(void);
    const void *(*own_thread)(void);
    int (*line_of)(const void *code, int offset);
    uint32_t (*character)(const void *string, intptr_t index);
    const void *code_type, *string_type, *bytes_type;
} python;

static void *look_up(const char *name, bool *all_found)
{
    VT_KEEP_DLERROR();
    void *address = dlsym(RTLD_DEFAULT, name);
    if (address == NULL)
        *all_found = false;
    return address;
}

#define FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))

static const char *pointer_at(const void *object, int offset)
{
    return FIELD(const char *, object, offset);
}

static size_t length_of(const void *object)
{
    return FIELD(size_t, object, OBJECT_LENGTH);
}

static bool has_type(const void *object, const void *type)
{
    return object != NULL && pointer_at(object, OBJECT_TYPE) == type;
}

const char *vt_python_find_interpreter(void)
{
    bool found = true;
    const char *(*get_version)(void) = look_up("Py_GetVersion", &found);
    python.is_initialized = look_up("Py_IsInitialized", &found);
    python.own_thread = look_up("PyGILState_GetThisThreadState", &found);
    python.line_of = look_up("PyCode_Addr2Line", &found);
    python.character = look_up("PyUnicode_ReadChar", &found);
    python.code_type = look_up("PyCode_Type", &found);
    python.string_type = look_up("PyUnicode_Type", &found);
    python.bytes_type = look_up("PyBytes_Type", &found);
    const void *type_type = look_up("PyType_Type", &found);
    if (!found)
        return "the program is not CPython";
    if (sizeof(void *) != 8 || !has_type(python.code_type, type_type))
        return "this Python is free-threaded, traces references or has 32 bits";
    const char *version = get_version();
    long minor = strncmp(version, "3.", 2) == 0 ? strtol(version + 2, NULL, 10) : -1;
    for (size_t i = 0; i < VT_COUNT_OF(layouts); i++) {
        if (layouts[i].minor_version == minor) {
            layout = layouts[i];
            return NULL;
        }
    }
    return "it needs a Python from 3.9 to 3.14";
}

static bool is_plain_string(const void *object)
{
    return has_type(object, python.string_type) &&
           FIELD(uint8_t, object, STRING_STATE) & STRING_IS_COMPACT;
}

/* Once Python has begun to shut down, it may free the frames of threads that still run. */
const void *vt_python_innermost_frame(void)
{
    const void *thread = python.is_initialized() ? python.own_thread() : NULL;
    const void *frame = thread ? pointer_at(thread, layout.thread_frame) : NULL;
    return frame && layout.c_frame_frame >= 0 ? pointer_at(frame, layout.c_frame_frame) : frame;
}

const void *vt_python_outer_frame(const void *frame)
{
    return pointer_at(frame, layout.frame_outer);
}

static const char *code_of(const void *frame)
{
    const char *tagged = pointer_at(frame, layout.frame_code);
    return tagged - ((uintptr_t)tagged & REFERENCE_TAGS);
}

static int offset_in_code(const void *frame, const char *code)
{
    if (layout.index_unit != 0)
        return FIELD(int, frame, layout.frame_instruction) * layout.index_unit;
    return (int)(pointer_at(frame, layout.frame_instruction) - (code + layout.code_instructions));
}

/* The 8 bytes before `end`. In a short string some are from its header, which does no harm. */
static uint64_t word_before(const char *end)
{
    uint64_t word;
    memcpy(&word, end - sizeof word, sizeof word);
    return word;
}

/* Code is freed, and other code is put at its address, so the key also has some of the content. */
uint64_t vt_python_frame_key(const void *frame)
{
    const char *code = code_of(frame);
    if (!has_type(code, python.code_type))
        return 0;
    const char *file = pointer_at(code, layout.code_file);
    const char *name = pointer_at(code, layout.code_name);
    const char *lines = pointer_at(code, layout.code_lines);
    if (!is_plain_string(file) || !is_plain_string(name) || !has_type(lines, python.bytes_type))
        return 0;
    const char *file_end = file + layout.string_data + length_of(file);
    const uint64_t parts[] = {
        (uintptr_t)code,
        (uint64_t)FIELD(uint32_t, code, layout.code_first_line) << 32 |
            (uint32_t)offset_in_code(frame, code),
        length_of(file) << 32 | length_of(lines),
        word_before(file_end),
        word_before(file_end - sizeof(uint64_t)),
        word_before(name + layout.string_data + length_of(name)),
        word_before(lines + BYTES_DATA + MIN(length_of(lines), sizeof(uint64_t))),
        word_before(lines + BYTES_DATA + length_of(lines))};
    /* Unlike the steps of vt_hash_add(), these products do not wait for each other. */
    uint64_t key = 0;
    uint64_t factor = VT_HASH_MULTIPLIER;
#pragma GCC unroll 8
    for (size_t i = 0; i < VT_COUNT_OF(parts); i++, factor *= VT_HASH_MULTIPLIER) {
        uint64_t product = parts[i] * factor;
        key += product ^ product >> 32;
    }
    return key | UINT64_C(1) << 63;
}

/* Python stands for a byte of a file name that is not UTF-8 by a character from U+DC80 on. */
static void encode(const void *string, char text[VT_PYTHON_TEXT_SIZE])
{
    size_t used = 0;
    for (size_t i = 0; i < length_of(string) && used + 4 < VT_PYTHON_TEXT_SIZE; i++) {
        uint32_t character = python.character(string, (intptr_t)i);
        if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
            text[used++] = (char)character;
            continue;
        }
        int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
        text[used++] = (char)(0xff80 >> following | character >> 6 * following);
        while (following-- > 0)
            text[used++] = (char)(0x80 | (character >> 6 * following & 0x3f));
    }
    text[used] = '\0';
}

void vt_python_describe_frame(const void *frame, struct vt_python_place *place)
{
    const char *code = code_of(frame);
    encode(pointer_at(code, layout.code_name), place->function);
    encode(pointer_at(code, layout.code_file), place->file);
    int line = python.line_of(code, offset_in_code(frame, code));
    place->line = MAX(line, 0);
}
