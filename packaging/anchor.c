/* Linked into every program that says -lVT. Under --as-needed a library that nothing refers to is
 * dropped, and the program refers to MPI only. */
extern const void *veritrace_front;

__attribute__((used)) static const void *const anchor = &veritrace_front;
