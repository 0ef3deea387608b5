/* A key is a byte for the settings, a byte for each argument, and after a list's a byte for its
 * items. */
#include "call/cache.h"

#include "call/convert.h"
#include "core/values.h"

enum { MOST_ARGUMENTS = 7, MOST_ENTRIES = 64, LONGEST_STRING = 24 };

/* What the key leaves out of an argument: its keyword, and its text if it is a string. */
typedef struct argument_text {
    const char *keyword;
    int64_t length;
    char text[LONGEST_STRING];
} argument_text;

typedef struct cache_entry {
    uint64_t key;
    const struct cache_entry *next;
    uint64_t with_text; /* a bit for each argument that has a keyword or is a string */
    lowered call;
    argument_text texts[MOST_ARGUMENTS];
} cache_entry;

/* An argument's byte is its kind, or WHOLE for a float that may serve as an int, and these bits. */
enum { WHOLE = TFFI_ELLIPSIS + 1, NAMED = 32, RECEIVER = 64 };

static uint32_t kind_of(tffi_job *job, const tffi_value *value) {
    return value->kind == TFFI_FLOAT && convert_serves_as_int(job, value) ? WHOLE : value->kind;
}

/* A list costs what its costliest item costs, so all that counts is which kinds it holds. */
static bool add_items(tffi_job *job, const tffi_value *list, uint64_t *key) {
    static const uint8_t bits[WHOLE + 1] = {
        [TFFI_NONE] = 1,    [TFFI_BOOL] = 2,   [TFFI_INT] = 4,       [TFFI_FLOAT] = 8,
        [TFFI_TENSOR] = 16, [TFFI_SLICE] = 32, [TFFI_ELLIPSIS] = 64, [WHOLE] = 128};
    bool fits = true;
    *key <<= 8;
    for (int64_t i = 0; fits && i < list->count; i++) {
        uint8_t bit = bits[kind_of(job, &list->items[i])];
        fits = bit && !list->items[i].name;
        *key |= bit;
    }
    return fits;
}

uint64_t cache_key(tffi_job *job, const tffi_value *args, int32_t count) {
    const uint32_t by_content = 1U << TFFI_OBJECT | 1U << TFFI_DICT;
    uint64_t key = 1U + job_settings(job)->one_based + 2U * job_settings(job)->boxed;
    int32_t spare_bytes = MOST_ARGUMENTS - count;
    for (int32_t i = 0; i < count; i++) {
        const tffi_value *arg = &args[i];
        key = key << 8 | RECEIVER * (arg->flags & TFFI_RECEIVER);
        if (UNLIKELY(arg->name))
            key |= NAMED;
        if (LIKELY(arg->kind == TFFI_TENSOR || arg->kind == TFFI_INT)) {
            key |= arg->kind;
            continue;
        }
        if (!values_is_plain(arg) && !values_is_plain_list(arg) && !values_check(job, arg))
            return 0;
        key |= kind_of(job, arg);
        if (arg->kind == TFFI_LIST ? !add_items(job, arg, &key) : by_content >> arg->kind & 1)
            spare_bytes = -1;
        spare_bytes -= arg->kind == TFFI_LIST;
    }
    return spare_bytes >= 0 ? key : 0;
}

static bool has_same_text(const cache_entry *entry, const tffi_value *args) {
    FOR_EACH_BIT (i, entry->with_text) {
        const argument_text *known = &entry->texts[i];
        if ((args[i].name && strcmp(args[i].name, known->keyword) != 0) ||
            (args[i].kind == TFFI_STRING &&
             (args[i].count != known->length ||
              memcmp(args[i].text, known->text, (size_t)known->length) != 0)))
            return false;
    }
    return true;
}

const lowered *cache_find(const tffi_op *op, uint64_t key, const tffi_value *args) {
    const cache_entry *entry = atomic_load_explicit(&op->cache, memory_order_acquire);
    while (LIKELY(entry) && UNLIKELY(entry->key != key || !has_same_text(entry, args)))
        entry = entry->next;
    return entry ? &entry->call : NULL;
}

/* ---- Adding -------------------------------------------------------------------------------- */

/* ATen's strings and the names of codes come from small sets. Paths and keys don't. */
static bool is_from_small_set(const overload *overload, const schema_type *type,
                              const tffi_value *string) {
    return string->count > 0 && string->count <= LONGEST_STRING &&
           (overload->declared || (type->kind != TYPE_STRING && type->kind != TYPE_ANY));
}

/* False if the text isn't worth keeping, or would never be found: a keyword that isn't its
 * parameter's name, as `input` for `self`. */
static bool note_text(cache_entry *entry, const tffi_value *args) {
    const resolution *resolution = &entry->call.resolution;
    const schema *schema = &resolution->overload->schema;
    for (int32_t i = 0; i < schema->parameter_count; i++) {
        int8_t source = resolution->sources[i];
        if (source < 0 || (!args[source].name && args[source].kind != TFFI_STRING))
            continue;
        entry->with_text |= BIT(source);
        entry->texts[source] = (argument_text){schema->parameters[i].name, args[source].count};
        if (args[source].kind != TFFI_STRING)
            continue;
        if (!is_from_small_set(resolution->overload, &schema->parameters[i].type, &args[source]))
            return false;
        memcpy(entry->texts[source].text, args[source].text, (size_t)args[source].count);
    }
    return has_same_text(entry, args);
}

static bool has_room(const tffi_op *op) {
    int count = 0;
    for (const cache_entry *entry = op->cache; entry; entry = entry->next)
        count++;
    return count < MOST_ENTRIES;
}

void cache_add(tffi_job *job, const tffi_op *op, uint64_t key, const lowered *call,
               const tffi_value *args, uint32_t version) {
    cache_entry entry = {key, .call = *call};
    if (!note_text(&entry, args) || !has_room(op))
        return;
    lower_fix_defaults(job, &entry.call);
    lock_take(LOCK_REGISTRY);
    bool is_wanted = !job->status && registry_version() == version && !cache_find(op, key, args);
    cache_entry *kept = is_wanted ? registry_allocate(job, sizeof *kept) : NULL;
    if (kept) {
        entry.next = op->cache;
        ((tffi_op *)op)->cache = memcpy(kept, &entry, sizeof entry);
    }
    lock_give(LOCK_REGISTRY);
    if (!kept)
        lower_free(&entry.call);
}
