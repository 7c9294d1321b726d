#include <stdio.h>

int InitializeInjectionNvtx2(void *get_table)
{
    (void)get_table;
    fputs("the other tool is attached\n", stdout);
    return 1;
}
