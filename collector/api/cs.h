/* libVTcs: tracing without MPI. These stand behind the functions of include/VT.h, return VT_OK or a
 * VT_ERR_* code, and keep errno. */
#ifndef VT_COLLECTOR_API_CS_H
#define VT_COLLECTOR_API_CS_H

int cs_become_client(int number, const char *name, const char **contact);
int cs_become_server(const char *name, int count, const char **contacts, const char **contact);
int cs_initialize(int *argc, char ***argv);
int cs_finalize(void);
int cs_attach(int root, int comm, int count, int *family);
int cs_get_parent(int *family);
int cs_abort(void);

#endif
