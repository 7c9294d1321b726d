/* FINGERPRINTS: records what each call gives MPI and gets from it, for `veritrace diverge`. It is
 * an interceptor, so a run without the option does not pay for it. */
#ifndef VT_PMPI_FINGERPRINTS_FINGERPRINTS_H
#define VT_PMPI_FINGERPRINTS_FINGERPRINTS_H

/* While MPI starts, once the trace is open. */
void pmpi_fingerprints_start(void);

#endif
