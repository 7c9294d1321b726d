/* Code addresses in a form that does not depend on where a process has loaded its libraries. */
#ifndef VT_CHECKER_ENGINE_REPORT_MODULES_H
#define VT_CHECKER_ENGINE_REPORT_MODULES_H

#include <stdint.h>

/* A hash of the module's path, and the offset in it. 0 for an address in no module. */
uint64_t checker_module_locate(const void *address);

/* The inverse, or NULL if this process has not loaded that module. */
const void *checker_module_address(uint64_t location);

/* The file name of the shared library that holds `address`; "" for the program and for no module.
 */
const char *checker_module_name(const void *address);

#endif
