/* Each op caches its lowered calls.
 *
 * Most calls are resolved by the kinds of their arguments, their keywords and their strings. The
 * kinds and the context's settings, packed into a word, are the key. Readers take no lock. */
#ifndef CACHE_H
#define CACHE_H

#include "call/lower.h"

/* Checks the arguments as values_check does, and gives their key. That is 0 if the job fails, if
 * they are too many, or if more of their content could decide the overload, as an object's class
 * can. */
uint64_t cache_key(tffi_job *job, const tffi_value *args, int32_t count);

/* The call with this key, and these keywords and strings. Else null. */
const lowered *cache_find(const tffi_op *op, uint64_t key, const tffi_value *args);

/* Keeps a copy of the call, unless the op has many, the call is unlikely to recur, or the registry
 * has changed since `version`. */
void cache_add(tffi_job *job, const tffi_op *op, uint64_t key, const lowered *call,
               const tffi_value *args, uint32_t version);

#endif
