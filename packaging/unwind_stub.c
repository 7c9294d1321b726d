/* Makefiles written for Intel's collector link -lvtunwind, and call nothing in it. */
const char veritrace_unwind[] = "";
