/* A pending dlerror() survives our calls of the loader under glibc before 2.34, for which this
 * stands in: it keeps the error behind a pthread key, and has no symbol that leads there. */
#include "tests/harness/unit.h"
#include "util/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct result {
    char *text;
    bool is_fetched;
};

static pthread_key_t programs_key, key;

static void create_keys(void)
{
    pthread_key_create(&programs_key, NULL);
    pthread_setspecific(programs_key, "the program's");
    pthread_key_create(&key, free);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void *__wrap_dlvsym(void *library, const char *name, const char *version)
{
    (void)library;
    (void)version;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_keys);
    if (pthread_getspecific(key) == NULL)
        pthread_setspecific(key, calloc(1, sizeof(struct result)));
    struct result *result = pthread_getspecific(key);
    free(result->text);
    *result = (struct result){strdup(name), false};
    return NULL;
}

char *__wrap_dlerror(void)
{
    struct result *result = pthread_getspecific(key);
    if (result == NULL)
        return NULL;
    if (result->is_fetched) {
        free(result->text);
        result->text = NULL;
    }
    result->is_fetched = true;
    return result->text;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void use_loader(void)
{
    VT_KEEP_DLERROR();
    ck_assert_ptr_null(dlvsym(RTLD_DEFAULT, "ours", ""));
}

static void *keep_errors(void *unused)
{
    use_loader();
    ck_assert_ptr_null(dlerror());
    ck_assert_ptr_null(dlvsym(RTLD_DEFAULT, "missing", ""));
    use_loader();
    const char *fetched = dlerror();
    use_loader();
    ck_assert_pstr_eq(fetched, "missing");
    ck_assert_ptr_null(dlerror());
    return unused;
}

START_TEST(errors_are_kept_in_every_thread)
{
    keep_errors(NULL);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, keep_errors, NULL), 0);
    pthread_join(thread, NULL);
    ck_assert_pstr_eq(pthread_getspecific(programs_key), "the program's");
}
END_TEST

int main(void)
{
    return UNIT_RUN("loader", errors_are_kept_in_every_thread);
}
