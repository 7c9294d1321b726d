/* What the linker sees of a front: its soname, the API and no MPI function. Linking with the front
 * would satisfy every MPI reference, and --as-needed would drop the MPI library. */
const void *veritrace_front;
