#include "viewer/page.h"

#include <stdint.h>
#include <string.h>

static void put_base64(FILE *out, const unsigned char *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

static void put_file(FILE *out, const char *name)
{
    for (const struct page_file *file = page_files; file->name != NULL; file++) {
        if (strcmp(file->name, name) == 0)
            fwrite(file->bytes, 1, file->size, out);
    }
}

/* The modules import each other as "vt/NAME.js". */
static void put_import_map(FILE *out)
{
    const char *separator = "";
    fputs("<script type=\"importmap\">{\"imports\": {", out);
    for (const struct page_file *file = page_files; file->name != NULL; file++) {
        if (strcmp(strrchr(file->name, '.'), ".js") != 0)
            continue;
        fprintf(out, "%s\n\"vt/%s\": \"data:text/javascript;base64,", separator, file->name);
        put_base64(out, file->bytes, file->size);
        fputc('"', out);
        separator = ",";
    }
    fputs("}}</script>\n", out);
}

void page_write(FILE *out, const void *data, size_t size)
{
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:%s\">\n"
            "<meta name=\"viewport\" content=\"width=device-width\">\n"
            "<link rel=\"icon\" href=\"data:,\">\n<title>VeriTrace</title>\n<style>\n",
            data ? "" : "; connect-src 'self'");
    put_file(out, "style.css");
    fputs("</style>\n", out);
    put_import_map(out);
    put_file(out, "body.html");
    if (data != NULL) {
        fputs("<script id=\"data\" type=\"application/octet-stream\">", out);
        put_base64(out, data, size);
        fputs("</script>\n", out);
    }
    fputs("<script type=\"module\">import \"vt/main.js\";</script>\n</html>\n", out);
}
