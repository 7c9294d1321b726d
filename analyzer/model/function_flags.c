#include "analyzer/model/function_flags.h"

#include <fnmatch.h>

/* Patterns of fnmatch(), with its extensions. The flags of all rows that match count. */
static const struct {
    const char *class_name, *name;
    int64_t flags;
} meanings[] = {
    {"MPI", "MPI_@(Init|Init_thread|Session_init)", STF_INITIALISES},
    {"MPI", "MPI_Finalize", STF_FINALISES},
    {"MPI", "MPI_Wtime", STF_READS_CLOCK},
    {"MPI", "MPI_File_*", STF_USES_FILE},
    {"MPI", "MPI_@(Wait|Test)?(all|any|some)", STF_COMPLETES_REQUESTS},
    {"MPI", "MPI_@(Test?(all|any|some)|I?(m)probe|Win_test|Parrived|Request_get_status*)",
     STF_IS_POLL},
    {"MPI", "MPI_Mprobe", STF_TAKES_MESSAGE},
    {STF_SHMEM_CLASS, "@(shmem_init|shmem_init_thread|start_pes)", STF_INITIALISES},
    {STF_SHMEM_CLASS, "shmem_finalize", STF_FINALISES},
    {STF_SHMEM_CLASS, "shmem_*test?(_lock)", STF_IS_POLL},
    {"@(CUDA|HIP)*", "*Synchronize*", STF_WAITS_FOR_GPU},
    {STF_OPENMP_CLASS, "?(implicit )barrier", STF_WAITS_FOR_THREADS | STF_TEAM_BARRIER},
    {STF_OPENMP_CLASS, "*wait", STF_WAITS_FOR_THREADS},
    {STF_OPENMP_CLASS, "parallel?( at *)", STF_TEAM_REGION},
};

int64_t function_flags_by_name(const struct function *function)
{
    int64_t flags = 0;
    for (size_t i = 0; i < VT_COUNT_OF(meanings); i++) {
        if (fnmatch(meanings[i].class_name, function->class_name, FNM_EXTMATCH) == 0 &&
            fnmatch(meanings[i].name, function->name, FNM_EXTMATCH) == 0)
            flags |= meanings[i].flags;
    }
    return flags;
}
