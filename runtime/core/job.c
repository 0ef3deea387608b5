/* Jobs: a stack of entries to undo, a little scratch memory, and a sticky failure. */
#include "core/job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/notices.h"
#include "core/values.h"

/* Entries other than owned values. `data` is the slot, or the argument of the deleter in `b`. */
enum { ENTRY_PIN = 100, ENTRY_DEFERRED };

/* ---- Failure ------------------------------------------------------------------------------- */

tffi_value job_out_of_memory(tffi_job *job) {
    if (!job->status) {
        job->status = TFFI_ERROR_MEMORY;
        job_frame(job)->message = tffi_string("out of memory");
    }
    return tffi_none();
}

static tffi_value format_text(tffi_job *job, const char *format, va_list values) {
    char *text;
    int length = vasprintf(&text, format, values);
    if (length < 0)
        return job_out_of_memory(job);
    return (tffi_value){TFFI_STRING, TFFI_ALLOCATED, .text = text, .count = length};
}

tffi_value job_fail(tffi_job *job, int32_t status, const char *format, ...) {
    if (job->status)
        return tffi_none();
    va_list values;
    va_start(values, format);
    tffi_value message = format_text(job, format, values);
    va_end(values);
    if (!job->status) {
        job->status = tffi_status_name(status) && status ? status : TFFI_ERROR_RUNTIME;
        job_frame(job)->message = message;
    }
    return tffi_none();
}

bool job_check_results(tffi_job *job, const char *op, int32_t count, const tffi_value *answer) {
    if (count > 1 && (answer->kind != TFFI_LIST || answer->count != count || !answer->items))
        job_fail(job, TFFI_ERROR_PLUGIN, "the kernel of %s must return a list of %d results", op,
                 count);
    return !job->status;
}

/* A string even on failure, so that it can go straight into another message. */
static tffi_value keep_text(tffi_job *job, tffi_value text) {
    text = job_keep(job, text);
    return text.kind == TFFI_STRING ? text : tffi_string("");
}

tffi_value job_format(tffi_job *job, const char *format, ...) {
    va_list values;
    va_start(values, format);
    tffi_value text = job->status ? tffi_none() : format_text(job, format, values);
    va_end(values);
    return keep_text(job, text);
}

tffi_value job_recover(tffi_job *job) {
    tffi_value message = job->status ? job_frame(job)->message : tffi_none();
    job->status = TFFI_OK;
    return keep_text(job, message);
}

/* ---- Entries ------------------------------------------------------------------------------- */

static inline void undo(tffi_value *entry) {
    if (LIKELY(entry->kind == ENTRY_PIN)) {
        handles_unpin((slot *)entry->data);
    } else if (entry->kind == ENTRY_DEFERRED) {
        ((tffi_deleter)(uintptr_t)entry->b)((void *)entry->data);
    } else if (entry->kind != TFFI_NONE) {
        tffi_release(entry);
    }
}

OUT_OF_LINE static bool grow(frame *frame) {
    bool is_inline = frame->entries == frame->inline_entries;
    size_t size = 4 * (size_t)frame->entry_capacity * sizeof *frame->entries;
    tffi_value *grown = realloc(is_inline ? NULL : frame->entries, size);
    if (!grown) {
        job_out_of_memory(&frame->job);
        return false;
    }
    if (is_inline)
        memcpy(grown, frame->inline_entries, sizeof frame->inline_entries);
    frame->entries = grown;
    frame->entry_capacity *= 4;
    return true;
}

bool job_reserve(tffi_job *job) {
    frame *frame = job_frame(job);
    return !job->status && (frame->entry_count < frame->entry_capacity || grow(frame));
}

__attribute__((cold, noinline)) static void undo_now(uint32_t kind, uint32_t flags, uint64_t a,
                                                     uint64_t b) {
    tffi_value entry = values_make(kind, flags, a, b);
    undo(&entry);
}

/* Undoes the entry at once if the job has failed, or does now. */
static inline bool record(tffi_job *job, uint32_t kind, uint32_t flags, uint64_t a, uint64_t b) {
    frame *frame = job_frame(job);
    if (UNLIKELY(!job_reserve(job))) {
        undo_now(kind, flags, a, b);
        return false;
    }
    tffi_value *entry = &frame->entries[frame->entry_count++];
    entry->kind = kind;
    entry->flags = flags;
    entry->a = a;
    entry->b = b;
    return true;
}

bool job_defer(tffi_job *job, tffi_deleter deleter, void *data) {
    return record(job, ENTRY_DEFERRED, 0, (uintptr_t)data, (uintptr_t)deleter);
}

tffi_value job_keep(tffi_job *job, tffi_value owned) {
    bool owns =
        values_has_handle(&owned) ? !(owned.flags & TFFI_BORROWED) : owned.flags & TFFI_ALLOCATED;
    if (owns ? !record(job, owned.kind, owned.flags, owned.a, owned.b) : job->status)
        return tffi_none();
    return values_make(owned.kind, owned.flags & TFFI_TUPLE, owned.a, owned.b);
}

tffi_value job_take(tffi_job *job, int32_t status, tffi_value *result) {
    if (status) {
        bool said = result->kind == TFFI_STRING;
        job_fail(job, status, "%.*s", said ? (int)result->count : INT_MAX,
                 said ? result->text : "a function failed and gave no message");
        tffi_release(result);
        return tffi_none();
    }
    /* The list may be moved out as the job's answer, where nothing in it can be borrowed. */
    for (int64_t i = 0; result->kind == TFFI_LIST && i < result->count; i++) {
        tffi_value *item = &result->items[i];
        if (item->flags & TFFI_BORROWED)
            *item = tffi_named(item->name, values_copy(job, item));
    }
    return job_keep(job, *result);
}

tffi_value job_own_storage(tffi_job *job, void *tensor, bridge_storage storage) {
    uint64_t handle =
        handles_new(&job_frame(job)->thread->free_slots, TFFI_TENSOR, tensor, storage);
    if (UNLIKELY(!handle))
        job_out_of_memory(job);
    return values_make(handle ? TFFI_TENSOR : TFFI_NONE, 0, handle, 0);
}

tffi_value job_own_tensor(tffi_job *job, void *tensor, const void *source) {
    if (UNLIKELY(tensor == bridge.undefined_tensor))
        return tffi_none();
    return job_own_storage(job, tensor, bridge.tensor_storage(tensor, source));
}

tffi_value job_adopt(tffi_job *job, void *tensor, const void *source) {
    return job_keep(job, job_own_tensor(job, tensor, source));
}

__attribute__((cold, noinline)) static void refuse_handle(tffi_job *job, uint32_t given,
                                                          uint32_t wanted) {
    if (given != wanted)
        job_fail(job, TFFI_ERROR_TYPE, "expected %s, but got %s", values_kind_name(wanted),
                 values_kind_name(given));
    else
        job_fail(job, TFFI_ERROR_STALE_HANDLE,
                 "stale %s handle: it was released, its scope has closed, or it never existed",
                 values_kind_name(wanted));
}

slot *job_pin(tffi_job *job, const tffi_value *value, uint32_t kind) {
    slot *pinned = LIKELY(value->kind == kind) ? handles_pin(value->handle) : NULL;
    if (LIKELY(pinned && record(job, ENTRY_PIN, 0, (uintptr_t)pinned, 0) && pinned->kind == kind))
        return pinned;
    refuse_handle(job, value->kind, kind);
    return NULL;
}

void *job_allocate(tffi_job *job, int64_t count, int64_t item_size) {
    frame *frame = job_frame(job);
    int64_t size = 0;
    if (UNLIKELY(count < 0 || item_size < 0 || __builtin_mul_overflow(count, item_size, &size)))
        job_out_of_memory(job);
    if (UNLIKELY(job->status))
        return NULL;
    if (size <= JOB_SCRATCH_SIZE - frame->scratch_used) {
        char *memory = frame->scratch + frame->scratch_used;
        frame->scratch_used += (int32_t)(size + 15) & -16;
        return memset(memory, 0, (size_t)size);
    }
    void *memory = calloc(1, (size_t)size);
    if (!memory)
        job_out_of_memory(job);
    return memory && job_defer(job, free, memory) ? memory : NULL;
}

/* A mark holds both heights: the entries', and the scratch memory's. */
enum { MARK_STEP = 2 * JOB_SCRATCH_SIZE };

int64_t job_mark(tffi_job *job) {
    return job_frame(job)->entry_count * MARK_STEP + job_frame(job)->scratch_used;
}

void job_rewind(tffi_job *job, int64_t mark) {
    frame *frame = job_frame(job);
    while (frame->entry_count > (int64_t)((uint64_t)mark / MARK_STEP))
        undo(&frame->entries[--frame->entry_count]);
    frame->scratch_used = (int32_t)((uint64_t)mark % MARK_STEP);
}

/* ---- Start and end ------------------------------------------------------------------------- */

tffi_job *job_open(frame *frame, tffi_context *cx, const tffi_value *result) {
    frame->job = (tffi_job){.api = &job_api};
    frame->thread = thread_self();
    frame->caller = cx ? cx : &frame->thread->null_context;
    frame->may_retry = frame->has_context = false;
    frame->scratch_used = 0;
    frame->entry_count = 0;
    frame->entry_capacity = JOB_INLINE_ENTRIES;
    frame->entries = frame->inline_entries;
    job_given(&frame->job, result, "result");
    return &frame->job;
}

tffi_value job_export(tffi_job *job, const tffi_value *answer) {
    frame *frame = job_frame(job);
    if (job->status || answer->kind == TFFI_NONE)
        return tffi_none();
    if (answer->kind == TFFI_INT || answer->kind == TFFI_FLOAT)
        return values_make(answer->kind, 0, answer->a, 0);
    /* What the job owns whole can be moved. An answer is nearly always among the last entries. */
    for (int64_t i = frame->entry_count; i-- > 0 && i >= frame->entry_count - JOB_INLINE_ENTRIES;) {
        tffi_value *entry = &frame->entries[i];
        if (entry->kind == answer->kind && entry->a == answer->a && entry->b == answer->b) {
            entry->kind = TFFI_NONE;
            uint32_t flags = (entry->flags & TFFI_ALLOCATED) | (answer->flags & TFFI_TUPLE);
            return values_make(answer->kind, flags, answer->a, answer->b);
        }
    }
    return values_copy(job, answer);
}

/* Puts the failure in the answer's place. */
__attribute__((cold, noinline)) static int32_t finish_failed(frame *frame, tffi_value owned,
                                                             tffi_value *result) {
    tffi_release(&owned);
    owned = frame->message;
    owned.flags |= notices_for(frame->caller);
    if (frame->job.status == TFFI_ERROR_MEMORY && frame->may_retry)
        owned.flags |= TFFI_RETRY;
    if (result)
        *result = owned;
    else
        tffi_release(&owned);
    return frame->job.status;
}

int32_t job_finish(tffi_job *job, tffi_value owned, tffi_value *result) {
    frame *frame = job_frame(job);
    if (UNLIKELY(frame->caller->scopes.depth > 0) &&
        !scopes_gather(&frame->caller->scopes,
                       &(tffi_value){owned.kind, owned.flags, .a = owned.a, .b = owned.b}))
        job_out_of_memory(job);
    job_rewind(job, 0);
    if (UNLIKELY(frame->entries != frame->inline_entries))
        free(frame->entries);
    if (UNLIKELY(!job_given(job, result, "result")))
        return finish_failed(frame, owned, result);
    *result = values_make(owned.kind, owned.flags | notices_for(frame->caller), owned.a, owned.b);
    return TFFI_OK;
}

int32_t job_close(tffi_job *job, tffi_value answer, tffi_value *result) {
    return job_finish(job, job_export(job, &answer), result);
}

tffi_context *job_context(tffi_job *job) {
    frame *frame = job_frame(job);
    if (!frame->has_context)
        context_init_for_kernel(&frame->context, frame->caller);
    frame->has_context = true;
    return &frame->context;
}
