/* Opens native libraries without letting a bad one take the host down. */
#ifndef PLUGIN_LIBRARY_H
#define PLUGIN_LIBRARY_H

#include "torchffi_plugin.h"

/* Opens the library at a real path, locally and for good, and returns its dlopen handle. On
 * failure it returns null and fails the job. `libtorch` is the folder of the libtorch in use. */
void *library_open(tffi_job *job, const char *path, const char *libtorch);

#endif
