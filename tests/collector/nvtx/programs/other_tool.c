#include <stdio.h>

int InitializeInjectionNvtx2(void *get_table)
{
    (void)get_table;
    puts("the other tool is attached");
    return 1;
}
