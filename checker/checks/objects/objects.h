/* Leaks of communicators, groups, operations, windows, files, infos and keyvals. */
#ifndef VT_CHECKER_CHECKS_OBJECTS_OBJECTS_H
#define VT_CHECKER_CHECKS_OBJECTS_OBJECTS_H

#include "checker/engine/family.h"

extern const struct checker_family checker_objects_family;

#endif
