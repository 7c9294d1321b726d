/* The settings that need the other ranks. */
#ifndef VT_PMPI_SETTINGS_H
#define VT_PMPI_SETTINGS_H

/* Collective over MPI_COMM_WORLD, whatever each rank's settings are. Hands the configuration file
 * of CONFIG-RANK to the ranks that have none. */
void pmpi_share_settings(void);

#endif
