#include "front/front.h"

const char front_backend_file[] = "check.so";
