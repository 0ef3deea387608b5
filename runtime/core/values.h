/* Checking, copying and naming values. */
#ifndef VALUES_H
#define VALUES_H

#include "core/runtime.h"

/* The items are counted at every depth, and again each time that a list is shared. */
enum { VALUES_MAX_ITEMS = 1 << 28, VALUES_MAX_NAME = 4096 };

/* A value with no name, for the paths that every call takes. Compilers copy a value in two halves,
 * and the processor stalls on reading a half that was just written field by field. */
static inline tffi_value values_make(uint32_t kind, uint32_t flags, uint64_t a, uint64_t b) {
    typedef uint32_t quarters __attribute__((vector_size(16)));
    typedef uint64_t words __attribute__((vector_size(16)));
    union {
        struct {
            quarters first;
            words second;
        };
        tffi_value value;
    } halves = {{{kind, flags}, {a, b}}};
    return halves.value;
}

/* The value without its name and flags. */
static inline tffi_value values_bare(const tffi_value *value) {
    return values_make(value->kind, 0, value->a, value->b);
}

/* An argument's handle as a result, which its receiver doesn't own. */
static inline tffi_value values_borrowed(const tffi_value *argument) {
    return values_make(argument->kind, TFFI_BORROWED, argument->handle, 0);
}

/* Whether values_check has nothing to look at, as for most arguments and items. */
static inline bool values_is_plain(const tffi_value *value) {
    const uint32_t plain = 1U << TFFI_TENSOR | 1U << TFFI_INT | 1U << TFFI_FLOAT | 1U << TFFI_NONE;
    return (value->kind <= TFFI_TENSOR && plain >> value->kind & 1) ||
           (value->kind == TFFI_BOOL && value->a <= 1);
}

/* The same for a list of such values, where neither it nor they have names. */
static inline bool values_is_plain_list(const tffi_value *value) {
    bool is_plain = value->kind == TFFI_LIST && value->items && !value->name &&
                    (uint64_t)value->count <= VALUES_MAX_ITEMS;
    for (int64_t i = 0; is_plain && i < value->count; i++)
        is_plain = values_is_plain(&value->items[i]) && !value->items[i].name;
    return is_plain;
}

static inline bool values_has_items(const tffi_value *value) {
    return value->kind == TFFI_LIST || value->kind == TFFI_DICT || value->kind == TFFI_SLICE;
}

static inline bool values_has_handle(const tffi_value *value) {
    return value->kind == TFFI_TENSOR || value->kind == TFFI_OBJECT;
}

/* An owned list of Nones, or an owned string or bytes. False if memory runs out. */
bool values_new_list(tffi_value *list, int64_t count);
bool values_new_text(tffi_value *text, uint32_t kind, const void *data, size_t length);

/* Fails the job unless a value from outside keeps the header's rules. Handles aren't checked. */
bool values_check(tffi_job *job, const tffi_value *value);

/* An owned deep copy, with labels and lasting names. None if the job fails. */
tffi_value values_copy(tffi_job *job, const tffi_value *value);

/* A dtype, device, layout or memory format with its label. */
tffi_value values_code(tffi_job *job, uint32_t kind, int64_t code);

/* "Tensor", "int" and so on, for messages. */
const char *values_kind_name(uint32_t kind);

#endif
