/* The group of processes that mpiexec started. */
#ifndef WORLD_H
#define WORLD_H

#include "torchffi_plugin.h"

#include <mpi.h>

typedef struct world {
    MPI_Comm communicator;
    int rank, size;
} world;

/* Runs `body`, starting MPI first if need be. One thread at a time is inside. */
typedef tffi_value (*world_body)(tffi_job *job, const world *world, const tffi_value *args);
tffi_value world_run(tffi_job *job, world_body body, const tffi_value *args);

/* Fails on every rank unless all are in the same op, with tensors of the same shapes, dtypes and
 * layouts, and otherwise equal arguments. MPI itself would hang, or mix up their bytes. */
void world_agree(tffi_job *job, const char *op, const tffi_value *args);

/* Fails the job unless `code` is MPI_SUCCESS. */
void world_check(tffi_job *job, int code);

#endif
