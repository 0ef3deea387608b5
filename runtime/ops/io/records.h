/* Records: the dicts that stand for a pickle's objects, which are never made.
 *
 *     {"__class__": "argparse.Namespace", "state": {"lr": 0.1}}
 *
 * docs/weights.md lists their keys. They are plain data, and are saved as such. */
#ifndef IO_RECORDS_H
#define IO_RECORDS_H

#include "ops/inspect.h"

#define RECORDS_CLASS "__class__"
#define RECORDS_OMITTED "omitted" /* the key that says why a record has no parts */

/* A record in the job's memory, with room to put `capacity` more pairs. */
tffi_value records_new(tffi_job *job, tffi_value class, int64_t capacity);

bool records_is_record(tffi_value value);

/* Turns the lists and records in a dict's keys into tuples, in place, so that every host can hash
 * them. Other values come back as they are. */
tffi_value records_with_plain_keys(tffi_job *job, tffi_value dict);

/* The mapping or list in which a record's tensors have their names. For a torch.nn.Module these are
 * the names in its state_dict. Other values come back as they are. */
tffi_value records_contents(tffi_job *job, tffi_value value);

#endif
