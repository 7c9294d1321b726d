/* rocprofv3's CSV files. The header tells what a file holds. */
#include "analyzer/import/csv.h"
#include "analyzer/import/rocprof.h"
#include "util/must.h"

#include <fnmatch.h>

/* `rocpd convert` writes all processes into one file, and tells them apart by the column Guid. */
struct owners {
    struct rocprof *import;
    struct rocprof_process *of_file, *of_row;
    int column;
};

static struct rocprof_process *find_owner(struct owners *owners, const char *path, const char *guid)
{
    struct rocprof *import = owners->import;
    for (size_t i = 0; i < import->processes.count; i++) {
        struct rocprof_process *process = import->processes.items[i];
        if (process->guid == guid && process->format == ROCPROF_CSV)
            return process;
    }
    struct rocprof_process *process = *owners->of_file->guid == '\0'
                                          ? owners->of_file
                                          : rocprof_add_process(import, path, ROCPROF_CSV);
    process->guid = guid;
    return process;
}

/* Returns the process of the next row; NULL at the end. */
static struct rocprof_process *next_row(struct owners *owners, struct csv *csv)
{
    if (!csv_next(csv))
        return NULL;
    const char *guid = csv_text(csv, owners->column);
    if (*guid == '\0')
        return owners->of_file;
    if (owners->of_row == NULL || strcmp(owners->of_row->guid, guid) != 0)
        owners->of_row = find_owner(owners, csv->path, rocprof_text(owners->import, guid));
    return owners->of_row;
}

static void read_samples(struct rocprof *import, struct owners *owners, struct csv *csv)
{
    int time = csv_require(csv, "Sample_Timestamp");
    int text = csv_require(csv, "Instruction");
    int comment = csv_require(csv, "Instruction_Comment");
    int dispatch = csv_column(csv, "Dispatch_Id");
    int reason = csv_column(csv, "Stall_Reason");
    int issued = reason < 0 ? csv_column(csv, "Wave_Issued_Instruction")
                            : csv_require(csv, "Wave_Issued_Instruction");
    for (struct rocprof_process *process; (process = next_row(owners, csv)) != NULL;) {
        struct rocprof_sample sample = {csv_number(csv, time), csv_number(csv, dispatch),
                                        .state = STF_SAMPLE_PLAIN};
        uint64_t key = vt_hash_text(vt_hash_text(0, csv_text(csv, text)), csv_text(csv, comment));
        const struct rocprof_place *place = MUST_FIND(
            &process->places, &process->place_positions, key,
            (struct rocprof_place){
                0, -1, rocprof_instruction(import, csv_text(csv, text), csv_text(csv, comment))});
        sample.place = (uint32_t)(place - process->places.items);
        if (issued >= 0)
            sample.state = csv_number(csv, issued) ? STF_SAMPLE_ISSUED : STF_SAMPLE_STALLED;
        sample.reason = rocprof_stall_reason(import, csv_text(csv, reason));
        MUST_PUSH(&process->samples, sample);
    }
}

/* "Agent 4", "GPU 0" or "4", by rocprofv3's release and --agent-index. */
static int64_t agent_number(const struct csv *csv, int column)
{
    const char *text = csv_text(csv, column);
    return strtoll(text + strcspn(text, "0123456789"), NULL, 10);
}

static bool counts_cpus(const struct csv *csv, int column)
{
    return strstr(csv_text(csv, column), "PU ") == NULL;
}

static void read_agents(struct owners *owners, struct csv *csv)
{
    int type = csv_require(csv, "Agent_Type");
    int number = csv_column(csv, "Logical_Node_Id");
    if (number < 0)
        number = csv_require(csv, "Node_Id");
    for (struct rocprof_process *process; (process = next_row(owners, csv)) != NULL;) {
        if (strcmp(csv_text(csv, type), "GPU") == 0)
            MUST_PUSH(&process->gpu_agents, csv_number(csv, number));
    }
}

struct interval_columns {
    int start, end;
};

static struct interval_columns require_interval(struct csv *csv)
{
    int start = csv_require(csv, "Start_Timestamp");
    return (struct interval_columns){start, csv_require(csv, "End_Timestamp")};
}

static void read_interval(struct csv *csv, struct interval_columns columns, int64_t *start,
                          int64_t *end)
{
    *start = csv_number(csv, columns.start);
    *end = csv_number(csv, columns.end);
}

static void read_kernels(struct rocprof *import, struct owners *owners, struct csv *csv)
{
    static const char *const size_names[] = {"Grid_Size_X",      "Grid_Size_Y",
                                             "Grid_Size_Z",      "Workgroup_Size_X",
                                             "Workgroup_Size_Y", "Workgroup_Size_Z"};
    int size_columns[VT_COUNT_OF(size_names)];
    for (size_t i = 0; i < VT_COUNT_OF(size_names); i++)
        size_columns[i] = csv_column(csv, size_names[i]);
    struct interval_columns interval = require_interval(csv);
    int name = csv_require(csv, "Kernel_Name");
    int agent = csv_column(csv, "Agent_Id");
    int queue = csv_column(csv, "Queue_Id");
    int dispatch = csv_column(csv, "Dispatch_Id");
    int correlation = csv_column(csv, "Correlation_Id");
    csv_allow_bare_quotes(csv, name);
    for (struct rocprof_process *process; (process = next_row(owners, csv)) != NULL;) {
        struct rocprof_work work = {.name = rocprof_function_name(import, csv_text(csv, name)),
                                    .kind = STF_GPU_KERNEL};
        read_interval(csv, interval, &work.start, &work.end);
        work.device = agent_number(csv, agent);
        work.counts_cpus = counts_cpus(csv, agent);
        work.correlation = csv_number(csv, correlation);
        work.queue = csv_number(csv, queue);
        work.dispatch = csv_number(csv, dispatch);
        int64_t sizes[VT_COUNT_OF(size_names)];
        for (size_t i = 0; i < VT_COUNT_OF(size_names); i++)
            sizes[i] = csv_number(csv, size_columns[i]);
        rocprof_set_grid(&work, sizes, sizes + 3);
        MUST_PUSH(&process->works, work);
    }
}

static void read_copies(struct rocprof *import, struct owners *owners, struct csv *csv)
{
    struct interval_columns interval = require_interval(csv);
    int direction = csv_require(csv, "Direction");
    int source = csv_column(csv, "Source_Agent_Id");
    int destination = csv_column(csv, "Destination_Agent_Id");
    int bytes = csv_column(csv, "Bytes");
    int correlation = csv_column(csv, "Correlation_Id");
    for (struct rocprof_process *process; (process = next_row(owners, csv)) != NULL;) {
        struct rocprof_work work = {.bytes = csv_number(csv, bytes),
                                    .counts_cpus = counts_cpus(csv, source)};
        work.correlation = csv_number(csv, correlation);
        read_interval(csv, interval, &work.start, &work.end);
        rocprof_set_copy(import, &work, csv_text(csv, direction), agent_number(csv, source),
                         agent_number(csv, destination));
        MUST_PUSH(&process->works, work);
    }
}

static void read_ranges(struct rocprof *import, struct owners *owners, struct csv *csv)
{
    struct interval_columns interval = require_interval(csv);
    int name = csv_require(csv, "Function");
    int domain = csv_column(csv, "Domain");
    int pid = csv_column(csv, "Process_Id");
    int tid = csv_column(csv, "Thread_Id");
    int correlation = csv_column(csv, "Correlation_Id");
    csv_allow_bare_quotes(csv, name);
    for (struct rocprof_process *process; (process = next_row(owners, csv)) != NULL;) {
        struct rocprof_range range = {.name = rocprof_text(import, csv_text(csv, name)),
                                      .class_name =
                                          rocprof_class_name(import, csv_text(csv, domain)),
                                      .tid = csv_number(csv, tid)};
        read_interval(csv, interval, &range.start, &range.end);
        range.correlation = csv_number(csv, correlation);
        if (pid >= 0)
            process->pid = csv_number(csv, pid);
        MUST_PUSH(&process->ranges, range);
    }
}

/* These lie beside the files that matter, so a pattern of the shell brings them along. */
static bool is_left_out(const char *path)
{
    static const char *const patterns[] = {"*agent_info.csv", "*_stats.csv",
                                           "*counter_collection.csv", "*scratch_memory_trace.csv",
                                           "*memory_allocation_trace.csv"};
    for (size_t i = 0; i < VT_COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], path, 0) == 0)
            return true;
    }
    return false;
}

static bool has(const struct csv *csv, const char *name, const char *other)
{
    return csv_column(csv, name) >= 0 || csv_column(csv, other) >= 0;
}

bool rocprof_read_csv(struct rocprof *import, struct rocprof_process *process, const char *path,
                      FILE *in, char **error)
{
    struct csv csv;
    csv_open(&csv, path, in);
    struct owners owners = {import, process, .column = csv_column(&csv, "Guid")};
    if (csv_column(&csv, "Agent_Type") >= 0)
        read_agents(&owners, &csv);
    else if (is_left_out(path) || has(&csv, "Counter_Name", "Counter_Value"))
        rocprof_note(import, "%s is left out: it has no samples, kernels, copies or markers", path);
    else if (has(&csv, "Sample_Timestamp", "Instruction"))
        read_samples(import, &owners, &csv);
    else if (has(&csv, "Kernel_Name", "Kernel_Id"))
        read_kernels(import, &owners, &csv);
    else if (has(&csv, "Direction", "Source_Agent_Id"))
        read_copies(import, &owners, &csv);
    else if (has(&csv, "Function", "Domain"))
        read_ranges(import, &owners, &csv);
    else
        csv_fail(&csv,
                 "'%.60s' is not a header of rocprofv3, whose first line has commas between its "
                 "columns, and among them Sample_Timestamp, Kernel_Name, Direction or Function",
                 csv_first_heading(&csv));
    return csv_close(&csv, error);
}
