/* Scopes, kept as one log of handles per context.
 *
 * Each live slot knows its position in the log, so keeping or detaching a handle needs no search.
 * Handles that were released by hand stay in the log until it fills, and are then squeezed out.
 */
#include <stdlib.h>

#include "core/context.h"
#include "core/handles.h"
#include "core/values.h"

/* No handle has generation 0, so these entries are stale handles to all but this file. */
enum { GONE = 0, SCOPE_START = 1 };

/* Generations use 31 bits, which leaves one to mark the entries that a closing scope keeps. */
#define KEPT (UINT64_C(1) << 63)

static void append(scopes *open, uint64_t entry) {
    slot *live = handles_peek(entry);
    if (live)
        atomic_store_explicit(&live->scope_position, open->count, memory_order_relaxed);
    if (live || entry == SCOPE_START)
        open->handles[open->count++] = entry;
}

static bool make_room(scopes *open) {
    if (open->count < open->capacity)
        return true;
    uint32_t count = open->count;
    open->count = 0;
    for (uint32_t i = 0; i < count; i++)
        append(open, open->handles[i]);
    if (open->count < open->capacity / 2)
        return true;
    uint32_t capacity = open->capacity ? 2 * open->capacity : 64;
    uint64_t *grown = realloc(open->handles, capacity * sizeof *grown);
    if (!grown)
        return false;
    open->handles = grown;
    open->capacity = capacity;
    return true;
}

OUT_OF_LINE bool scopes_gather(scopes *open, const tffi_value *value) {
    if (values_has_items(value)) {
        for (int64_t i = 0; i < value->count; i++)
            if (!scopes_gather(open, &value->items[i]))
                return false;
    } else if (values_has_handle(value) && !(value->flags & TFFI_BORROWED)) {
        if (!make_room(open))
            return false;
        append(open, value->handle);
    }
    return true;
}

/* A walk that marks as KEPT, or replaces with GONE, the entries for the handles in a value. */
typedef struct marking {
    scopes *open;
    uint32_t first; /* entries before this one are left alone */
    bool keep;
    int64_t items_seen; /* nobody has checked the value, so the walk keeps to the limits itself */
} marking;

static void mark(marking *walk, const tffi_value *value, int depth) {
    if (values_has_items(value) && value->items && depth < TFFI_MAX_NESTING)
        for (int64_t i = 0; i < value->count && walk->items_seen++ < VALUES_MAX_ITEMS; i++)
            mark(walk, &value->items[i], depth + 1);
    const slot *live = values_has_handle(value) ? handles_peek(value->handle) : NULL;
    if (!live)
        return;
    scopes *open = walk->open;
    uint32_t position = atomic_load_explicit(&live->scope_position, memory_order_relaxed);
    if (position >= walk->first && position < open->count &&
        open->handles[position] == value->handle)
        open->handles[position] = walk->keep ? value->handle | KEPT : GONE;
}

EXPORT int32_t tffi_scope_open(tffi_context *cx) {
    if (!cx)
        return TFFI_ERROR_USAGE;
    if (!make_room(&cx->scopes))
        return TFFI_ERROR_MEMORY;
    append(&cx->scopes, SCOPE_START);
    cx->scopes.depth++;
    return TFFI_OK;
}

EXPORT int32_t tffi_scope_close(tffi_context *cx, const tffi_value *keep) {
    if (!cx || cx->scopes.depth == 0)
        return TFFI_ERROR_USAGE;
    /* A release can run a host's deleter, which may use this context: work on a log it can't see.
     */
    scopes open = cx->scopes;
    cx->scopes = (scopes){0};
    uint32_t end = open.count, start = end - 1;
    while (open.handles[start] != SCOPE_START)
        start--;
    if (keep)
        mark(&(marking){&open, start, true}, keep, 0);
    open.count = start;
    open.depth--;
    for (uint32_t i = start + 1; i < end; i++) {
        uint64_t entry = open.handles[i];
        if (!(entry & KEPT))
            handles_release(entry);
        else if (open.depth > 0)
            append(&open, entry & ~KEPT);
    }
    free(cx->scopes.handles);
    cx->scopes = open;
    return TFFI_OK;
}

EXPORT void tffi_scope_detach(tffi_context *cx, const tffi_value *value) {
    if (cx && value)
        mark(&(marking){&cx->scopes}, value, 0);
}
