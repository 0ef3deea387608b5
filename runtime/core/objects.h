/* Objects, and the Function class among them. torchffi_plugin.h describes these functions. */
#ifndef OBJECTS_H
#define OBJECTS_H

#include "core/job.h"

tffi_value objects_new(tffi_job *job, const tffi_class *type, void *data);
void *objects_get(tffi_job *job, tffi_value value, const tffi_class *type);

/* Null on failure. */
const tffi_class *objects_class(tffi_job *job, const tffi_value *value);

tffi_value objects_new_function(tffi_job *job, tffi_kernel kernel, tffi_deleter deleter,
                                void *data);
tffi_value objects_invoke(tffi_job *job, tffi_value value, const tffi_value *args, int64_t count);

#endif
