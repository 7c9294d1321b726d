/* A configuration file: read, applied, written out and read again. Its lines also serve as
 * environment variables and as a command line. */
#include "config/settings.h"
#include "tests/fuzz/targets/fuzz.h"

static void apply(const struct vt_config *config)
{
    vt_state_rules_decide(&config->states, (struct vt_state_name){"MPI:MPI_Send", 3}, "a:b", "f");
    vt_process_rules_decide(&config->processes, (struct vt_place){3, 8, 1, 2});
    double from;
    double to;
    for (const char *text = config->time_windows; text && vt_windows_next(&text, &from, &to);)
        continue;
}

static void read_back(const struct vt_settings *settings)
{
    struct must_text written;
    must_text_begin(&written);
    vt_settings_write(settings, written.out);
    char *text = must_text_end(&written);
    struct vt_settings again;
    vt_settings_init(&again);
    vt_settings_read_text(&again, "written", text);
    vt_settings_free(&again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct vt_settings settings;
    vt_settings_init(&settings);
    vt_settings_read_text(&settings, "file", text);
    char *words[64] = {"app", "--itc-args"};
    char *rest = text;
    for (size_t i = 2; rest != NULL && i + 1 < VT_COUNT_OF(words); i++)
        words[i] = strsep(&rest, "\n");
    vt_settings_read_variables(&settings, words + 2);
    vt_settings_read_arguments(&settings, words);
    apply(&settings.config);
    read_back(&settings);
    vt_settings_free(&settings);
    free(text);
    return 0;
}
