/* The path of an NVTX scope. Each node must be a piece of it that lies after the one before. */
#include "collector/sources/nvtx/scope_path.h"
#include "tests/fuzz/targets/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    const char *path = text;
    const char *fault;
    struct nvtx_scope_node node;
    for (const char *end = text; nvtx_scope_path_next(&path, &node, &fault); end = path) {
        if (node.length == 0 || node.text < end || node.text + node.length != path)
            abort();
    }
    free(text);
    return 0;
}
