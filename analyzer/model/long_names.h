/* The names of C++ templates, and so of many GPU kernels, run to thousands of characters. */
#ifndef VT_ANALYZER_MODEL_LONG_NAMES_H
#define VT_ANALYZER_MODEL_LONG_NAMES_H

/* NULL if the name is fit to print. Else one of at most 72 bytes, for the caller to free: "..."
 * stands for what is left out, and a tag such as "#3fa9c1" keeps different names apart. */
char *shorten_name(const char *name);

#endif
