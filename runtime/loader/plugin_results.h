/* Holds a plugin's kernel to its schema, on which bindings and TorchScript rely. */
#ifndef PLUGIN_RESULTS_H
#define PLUGIN_RESULTS_H

#include "core/job.h"
#include "schema.h"

/* The answer with the declared kinds, converted as arguments are. Fails the job if it doesn't fit.
 */
tffi_value plugin_results_check(tffi_job *job, const schema *schema, tffi_value answer);

#endif
