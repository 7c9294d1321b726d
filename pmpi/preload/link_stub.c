/* What the linker sees of a front: its soname and no MPI function. Linking against the front itself
 * would satisfy every MPI reference, and --as-needed would drop the MPI library. */
const void *veritrace_front;
