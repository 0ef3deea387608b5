/* Runs a host's garbage collector between its calls: see tffi_context_set_collector. */
#ifndef COLLECTOR_H
#define COLLECTOR_H

#include "core/context.h"

static inline bool collector_is_set(const tffi_context *cx) { return cx && cx->settings.collect; }

/* Makes one call of the ABI, `attempt(data)`, which answers in `result`. The context must have a
 * collector. It runs first if a collection is due, and before a second attempt if memory ran out.
 * `args` are the call's own. */
int32_t collector_call(tffi_context *cx, const tffi_value *args, int64_t count,
                       int32_t (*attempt)(const void *data), const void *data, tffi_value *result);

#endif
