/* rocpd, rocprofv3's SQLite database, in version 3 of its schema. The names of one recording's
 * tables end in its UUID, and a merged database has several recordings. The views are not used:
 * they differ from release to release, and could hold any query. */
#include "analyzer/import/rocprof.h"
#include "util/must.h"

#include <sqlite3.h>

#define METADATA "rocpd_metadata"
#define SCHEMA "3"

struct reader {
    struct rocprof *import;
    const char *path;
    sqlite3 *database;
    char *suffix;            /* of the tables of the recording, quoted for SQL */
    struct vt_map processes; /* of the recording, by id */
    sqlite3_stmt *row;
    char *error; /* the first failure; after it there are no more rows */
};

static void note_failure(struct reader *reader)
{
    int code = sqlite3_errcode(reader->database);
    bool is_damage = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
    if (reader->error != NULL)
        return;
    if (sqlite3_extended_errcode(reader->database) == SQLITE_READONLY_ROLLBACK)
        reader->error = must_format("%s is unfinished, as its writer was killed; 'sqlite3 %s "
                                    ".tables' brings it back to its last whole state",
                                    reader->path, reader->path);
    else
        reader->error =
            must_format(is_damage ? "%s is a damaged database: %s" : "cannot read %s: %s",
                        reader->path, sqlite3_errmsg(reader->database));
}

/* In `query`, [name] stands for that table of the recording. */
static sqlite3_stmt *prepare(struct reader *reader, const char *query)
{
    sqlite3_str *text = sqlite3_str_new(reader->database);
    for (const char *at = query; *at != '\0'; at++) {
        if (*at == '[')
            sqlite3_str_appendall(text, "\"rocpd_");
        else if (*at == ']')
            sqlite3_str_appendf(text, "%s\"", reader->suffix);
        else
            sqlite3_str_appendchar(text, 1, *at);
    }
    char *whole = sqlite3_str_finish(text);
    must(whole != NULL);
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(reader->database, whole, -1, &statement, NULL) != SQLITE_OK)
        note_failure(reader);
    sqlite3_free(whole);
    return statement;
}

static void for_each_row(struct reader *reader, const char *query, void (*take)(struct reader *))
{
    sqlite3_stmt *statement = reader->error ? NULL : prepare(reader, query);
    while (reader->error == NULL) {
        int status = sqlite3_step(statement);
        if (status == SQLITE_DONE)
            break;
        reader->row = statement;
        if (status == SQLITE_ROW)
            take(reader);
        else
            note_failure(reader);
    }
    sqlite3_finalize(statement);
}

/* The cells of the current row. NULL reads as "" and 0. */
static const char *text_in(const struct reader *reader, int column)
{
    const unsigned char *text = sqlite3_column_text(reader->row, column);
    return text ? (const char *)text : "";
}

static int64_t number_in(const struct reader *reader, int column)
{
    return sqlite3_column_int64(reader->row, column);
}

static bool is_null(const struct reader *reader, int column)
{
    return sqlite3_column_type(reader->row, column) == SQLITE_NULL;
}

/* A time or a size. */
static int64_t amount_in(struct reader *reader, int column)
{
    if (sqlite3_column_type(reader->row, column) == SQLITE_INTEGER &&
        (uint64_t)number_in(reader, column) <= INT64_MAX / 2)
        return number_in(reader, column);
    if (reader->error == NULL)
        reader->error = must_format(
            "%s is a damaged database: %s is '%.40s', not a whole number from 0 to 2^62",
            reader->path, sqlite3_column_name(reader->row, column), text_in(reader, column));
    return 0;
}

/* The first column of every query below is the id of a process. */
static struct rocprof_process *owner_of_row(struct reader *reader)
{
    uint64_t id = (uint64_t)number_in(reader, 0);
    struct rocprof_process *process = vt_map_get(&reader->processes, id);
    if (process == NULL) {
        process = rocprof_add_process(reader->import, reader->path, ROCPROF_DATABASE);
        must(vt_map_put(&reader->processes, id, process));
    }
    return process;
}

static const char processes_query[] =
    "SELECT P.id, P.pid, P.guid, N.hostname, P.command "
    "FROM [info_process] P LEFT JOIN [info_node] N ON N.id = P.nid "
    "ORDER BY P.id";

static void take_process(struct reader *reader)
{
    struct rocprof_process *process = owner_of_row(reader);
    process->pid = number_in(reader, 1);
    process->guid = rocprof_text(reader->import, text_in(reader, 2));
    process->host = rocprof_text(reader->import, text_in(reader, 3));
    const char *command = text_in(reader, 4);
    char *program = must_format("%.*s", (int)strcspn(command, " "), command);
    process->program = rocprof_text(reader->import, basename(program));
    free(program);
}

/* An event's stack_id is what the other formats call its correlation id. */
static const char kernels_query[] =
    "SELECT K.pid, K.start, K.\"end\", "
    "COALESCE(NULLIF(S.display_name, ''), NULLIF(S.kernel_name, ''), '(unknown kernel)'), "
    "COALESCE(A.type_index, K.agent_id), K.queue_id, K.dispatch_id, E.stack_id, "
    "K.grid_size_x, K.grid_size_y, K.grid_size_z, "
    "K.workgroup_size_x, K.workgroup_size_y, K.workgroup_size_z "
    "FROM [kernel_dispatch] K LEFT JOIN [info_kernel_symbol] S ON S.id = K.kernel_id "
    "LEFT JOIN [info_agent] A ON A.id = K.agent_id LEFT JOIN [event] E ON E.id = K.event_id";

static void take_kernel(struct reader *reader)
{
    struct rocprof_work work = {.name = rocprof_function_name(reader->import, text_in(reader, 3)),
                                .kind = STF_GPU_KERNEL,
                                .device = number_in(reader, 4),
                                .queue = number_in(reader, 5),
                                .dispatch = number_in(reader, 6),
                                .correlation = number_in(reader, 7)};
    work.start = amount_in(reader, 1);
    work.end = amount_in(reader, 2);
    int64_t sizes[6];
    for (int i = 0; i < 6; i++)
        sizes[i] = amount_in(reader, 8 + i);
    rocprof_set_grid(&work, sizes, sizes + 3);
    struct rocprof_process *process = owner_of_row(reader);
    MUST_PUSH(&process->works, work);
}

static const char copies_query[] =
    "SELECT C.pid, C.start, C.\"end\", C.size, N.string, COALESCE(F.type_index, C.src_agent_id), "
    "COALESCE(T.type_index, C.dst_agent_id), E.stack_id "
    "FROM [memory_copy] C LEFT JOIN [string] N ON N.id = C.name_id "
    "LEFT JOIN [info_agent] F ON F.id = C.src_agent_id "
    "LEFT JOIN [info_agent] T ON T.id = C.dst_agent_id LEFT JOIN [event] E ON E.id = C.event_id";

static void take_copy(struct reader *reader)
{
    struct rocprof_work work = {.correlation = number_in(reader, 7)};
    work.start = amount_in(reader, 1);
    work.end = amount_in(reader, 2);
    work.bytes = amount_in(reader, 3);
    rocprof_set_copy(reader->import, &work, text_in(reader, 4), number_in(reader, 5),
                     number_in(reader, 6));
    struct rocprof_process *process = owner_of_row(reader);
    MUST_PUSH(&process->works, work);
}

/* A marker's text is in its event. The table `sample` has the marks, among counters. */
#define MESSAGE "CASE WHEN json_valid(E.extdata) THEN json_extract(E.extdata, '$.message') END"

static const char ranges_query[] =
    "SELECT R.pid, R.start, R.\"end\", COALESCE(" MESSAGE ", N.string), C.string, "
    "COALESCE(T.tid, R.tid), E.stack_id "
    "FROM [region] R LEFT JOIN [event] E ON E.id = R.event_id "
    "LEFT JOIN [string] N ON N.id = R.name_id LEFT JOIN [string] C ON C.id = E.category_id "
    "LEFT JOIN [info_thread] T ON T.id = R.tid "
    "UNION ALL SELECT K.pid, S.timestamp, S.timestamp, " MESSAGE ", C.string, "
    "COALESCE(T.tid, K.tid), E.stack_id "
    "FROM [sample] S JOIN [track] K ON K.id = S.track_id JOIN [event] E ON E.id = S.event_id "
    "JOIN [string] C ON C.id = E.category_id LEFT JOIN [info_thread] T ON T.id = K.tid "
    "WHERE C.string LIKE 'MARKER%'";

static void take_range(struct reader *reader)
{
    struct rocprof_range range = {
        .name =
            rocprof_text(reader->import, *text_in(reader, 3) ? text_in(reader, 3) : "(unnamed)"),
        .class_name = rocprof_class_name(reader->import, text_in(reader, 4)),
        .tid = number_in(reader, 5),
        .correlation = number_in(reader, 6)};
    range.start = amount_in(reader, 1);
    range.end = amount_in(reader, 2);
    struct rocprof_process *process = owner_of_row(reader);
    MUST_PUSH(&process->ranges, range);
}

static const char objects_query[] =
    "SELECT O.pid, O.id, O.uri, O.load_base, O.load_delta, S.kernel_name "
    "FROM [info_code_object] O LEFT JOIN [info_kernel_symbol] S ON S.code_object_id = O.id "
    "ORDER BY O.id";

static void take_object(struct reader *reader)
{
    struct rocprof_process *process = owner_of_row(reader);
    int64_t id = number_in(reader, 1);
    int64_t shift = (int64_t)((uint64_t)number_in(reader, 3) - (uint64_t)number_in(reader, 4));
    if (process->objects.count == 0 || process->objects.items[process->objects.count - 1].id != id)
        MUST_PUSH(&process->objects,
                  (struct rocprof_object){id, rocprof_text(reader->import, text_in(reader, 2)),
                                          .shift = is_null(reader, 4) ? 0 : shift});
    if (!is_null(reader, 5))
        MUST_PUSH(&process->objects.items[process->objects.count - 1].kernels,
                  rocprof_function_name(reader->import, text_in(reader, 5)));
}

static const char samples_query[] = "SELECT pid, code_object_id, code_object_offset, timestamp, "
                                    "dispatch_id, wave_issued, stall_reason FROM [gpu_pc_sample]";

static uint64_t place_key(const struct reader *reader)
{
    return vt_hash_add(vt_hash_add(0, (uint64_t)number_in(reader, 1)),
                       (uint64_t)number_in(reader, 2));
}

static void take_sample(struct reader *reader)
{
    /* rocprofiler_pc_sampling_instruction_not_issued_reason_t */
    static const char *const reasons[] = {"NONE",
                                          "NO_INSTRUCTION_AVAILABLE",
                                          "ALU_DEPENDENCY",
                                          "WAITCNT",
                                          "INTERNAL_INSTRUCTION",
                                          "BARRIER_WAIT",
                                          "ARBITER_NOT_WIN",
                                          "ARBITER_WIN_EX_STALL",
                                          "OTHER_WAIT",
                                          "SLEEP_WAIT"};
    struct rocprof_process *process = owner_of_row(reader);
    const struct rocprof_place *place =
        MUST_FIND(&process->places, &process->place_positions, place_key(reader),
                  (struct rocprof_place){number_in(reader, 1),
                                         is_null(reader, 2) ? -1 : MAX(number_in(reader, 2), -1),
                                         rocprof_instruction(reader->import, "", "")});
    uint64_t reason = is_null(reader, 6) ? UINT64_MAX : (uint64_t)number_in(reader, 6);
    struct rocprof_sample sample = {
        amount_in(reader, 3), number_in(reader, 4), (uint32_t)(place - process->places.items),
        STF_SAMPLE_PLAIN,
        rocprof_stall_reason(reader->import, reason < VT_COUNT_OF(reasons) ? reasons[reason] : "")};
    if (!is_null(reader, 5))
        sample.state = number_in(reader, 5) ? STF_SAMPLE_ISSUED : STF_SAMPLE_STALLED;
    MUST_PUSH(&process->samples, sample);
}

static const char instructions_query[] =
    "SELECT pid, code_object_id, code_object_offset, instruction, comment FROM [disassembly_data]";

static void take_instruction(struct reader *reader)
{
    struct rocprof_process *process = owner_of_row(reader);
    if (vt_map_find(&process->place_positions, place_key(reader)) == NULL)
        return;
    size_t place = must_index(&process->place_positions, place_key(reader), 0);
    process->places.items[place].is =
        rocprof_instruction(reader->import, text_in(reader, 3), text_in(reader, 4));
}

static void check_version(struct reader *reader)
{
    const char *version = text_in(reader, 0);
    if (strcmp(version, SCHEMA) != 0 && strncmp(version, SCHEMA ".", strlen(SCHEMA ".")) != 0)
        reader->error =
            must_format("%s has version %.20s of rocpd's schema, and this VeriTrace "
                        "reads version " SCHEMA "; rocprofv3 can also write JSON or CSV",
                        reader->path, *version ? version : "(none)");
}

static bool has_table(const struct reader *reader, const char *name, const char *suffix)
{
    char *table = must_format("rocpd_%s%s", name, suffix);
    int status = sqlite3_table_column_metadata(reader->database, "main", table, NULL, NULL, NULL,
                                               NULL, NULL, NULL);
    free(table);
    return status == SQLITE_OK;
}

static const char recordings_query[] = "SELECT name FROM sqlite_master WHERE type = 'table' AND "
                                       "name GLOB '" METADATA "*' ORDER BY rowid";

static void take_recording(struct reader *reader)
{
    const char *suffix = rocprof_text(reader->import, text_in(reader, 0) + strlen(METADATA));
    /* That tracer's schema has the same name, and a version 3 too. */
    if (has_table(reader, "op", suffix) && !has_table(reader, "info_process", suffix)) {
        reader->error = must_format(
            "%s is a database, but not from rocprofv3: it is from AMD's RPD tracer", reader->path);
        return;
    }
    sqlite3_free(reader->suffix);
    must((reader->suffix = sqlite3_mprintf("%w", suffix)) != NULL);
    vt_map_clear(&reader->processes);
    for_each_row(reader, "SELECT MAX(value) FROM [metadata] WHERE tag = 'schema_version'",
                 check_version);
    for_each_row(reader, processes_query, take_process);
    for_each_row(reader, kernels_query, take_kernel);
    for_each_row(reader, copies_query, take_copy);
    for_each_row(reader, ranges_query, take_range);
    if (!has_table(reader, "gpu_pc_sample", suffix)) /* before version 3.1 */
        return;
    for_each_row(reader, objects_query, take_object);
    for_each_row(reader, samples_query, take_sample);
    if (has_table(reader, "disassembly_data", suffix))
        for_each_row(reader, instructions_query, take_instruction);
}

bool rocprof_read_database(struct rocprof *import, const char *path, const char *source,
                           char **error)
{
    struct reader reader = {import, .path = path};
    char *file = must_format("%s%s", *source == '/' ? "" : "./", source); /* never a URI */
    if (sqlite3_open_v2(file, &reader.database, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK ||
        sqlite3_db_config(reader.database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) != SQLITE_OK ||
        sqlite3_db_config(reader.database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL) != SQLITE_OK)
        note_failure(&reader);
    free(file);
    for_each_row(&reader, recordings_query, take_recording);
    if (reader.error == NULL && reader.suffix == NULL)
        reader.error = must_format(
            "%s is a database, but not from rocprofv3: it has no table " METADATA, path);
    vt_map_clear(&reader.processes);
    sqlite3_free(reader.suffix);
    sqlite3_close(reader.database);
    *error = reader.error;
    return *error == NULL;
}
