#include "checker/engine/frame.h"

VT_THREAD_LOCAL struct checker_frame checker_frame;
