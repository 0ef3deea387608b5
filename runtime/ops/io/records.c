/* Makes the records that stand for a pickle's objects, and finds the tensors in them. */
#include "records.h"

#include "support.h"

tffi_value records_new(tffi_job *job, tffi_value class, int64_t capacity) {
    tffi_value record = inspect_new_dict(job, 1 + capacity);
    inspect_put(&record, tffi_string(RECORDS_CLASS), class);
    return record;
}

bool records_is_record(tffi_value value) {
    return inspect_find(value, RECORDS_CLASS).kind == TFFI_STRING;
}

/* ---- Keys ---------------------------------------------------------------------------------- */

static bool is_hashable(tffi_value key) {
    bool hashable = !inspect_has_items(key) || key.flags & TFFI_TUPLE;
    for (int64_t i = 0; hashable && inspect_has_items(key) && i < key.count; i++)
        hashable = is_hashable(key.items[i]);
    return hashable;
}

/* Two objects with equal state may be different keys, so their tuples end with their positions. */
static tffi_value as_tuple(tffi_job *job, tffi_value key, int64_t position) {
    if (!inspect_has_items(key))
        return key;
    bool has_identity = key.kind == TFFI_DICT && inspect_find(key, "name").kind == TFFI_NONE &&
                        (inspect_count(key) != 2 || inspect_find(key, "args").kind == TFFI_NONE);
    tffi_value tuple = inspect_new_list(job, key.count + has_identity);
    for (int64_t i = 0; i < tuple.count; i++)
        tuple.items[i] = i < key.count ? as_tuple(job, key.items[i], position) : tffi_int(position);
    return tffi_tuple(tuple.items, tuple.count);
}

tffi_value records_with_plain_keys(tffi_job *job, tffi_value dict) {
    for (int64_t i = 0; dict.kind == TFFI_DICT && i < dict.count && !job->status; i += 2)
        if (!is_hashable(dict.items[i]))
            dict.items[i] = as_tuple(job, dict.items[i], i / 2);
    return dict;
}

/* ---- Tensors ------------------------------------------------------------------------------- */

static bool holds_tensors(tffi_value value) {
    bool holds = value.kind == TFFI_TENSOR;
    for (int64_t i = 0; !holds && inspect_has_items(value) && i < value.count; i++)
        holds = holds_tensors(value.items[i]);
    return holds;
}

static bool is_module_state(tffi_value state) {
    return inspect_is_mapping(inspect_find(state, "_parameters")) &&
           inspect_is_mapping(inspect_find(state, "_buffers")) &&
           inspect_is_mapping(inspect_find(state, "_modules"));
}

/* A state_dict has neither a module's other attributes nor its buffers that don't persist. */
static tffi_value module_contents(tffi_job *job, tffi_value state) {
    const tffi_value parts[] = {inspect_find(state, "_parameters"), inspect_find(state, "_buffers"),
                                inspect_find(state, "_modules")};
    tffi_value transient = inspect_find(state, "_non_persistent_buffers_set");
    lookup *left_out = NULL;
    for (int64_t i = 0; transient.kind == TFFI_LIST && i < transient.count; i++)
        if (transient.items[i].kind == TFFI_STRING)
            lookup_set(job, &left_out, transient.items[i], i);
    tffi_value contents = inspect_new_dict(job, parts[0].count + parts[1].count + parts[2].count);
    for (const tffi_value *part = parts; part < parts + 3; part++)
        for (int64_t i = 0; i < inspect_count(*part); i++) {
            tffi_value name = inspect_key(*part, i), item = inspect_item(*part, i);
            if (name.kind != TFFI_STRING || (part == &parts[1] && lookup_find(left_out, name) >= 0))
                continue;
            if (inspect_find(item, RECORDS_OMITTED).kind != TFFI_NONE)
                IO_CORRUPT(job,
                           "the submodule '%.*s' is nested too deep, repeated too often or "
                           "part of a cycle: save the module's state_dict",
                           IO_TEXT(name));
            inspect_put(&contents, name, item);
        }
    lookup_free(left_out);
    return contents;
}

/* Parts may repeat one another, as in a dict whose items are also its attributes, so the first
 * that has tensors serves. A module of torch.fx has its state as its first argument, and one of
 * torch.compile has the module that it wraps. */
tffi_value records_contents(tffi_job *job, tffi_value value) {
    static const char *const parts[] = {"items", "elements", "state", "kwargs", "args"};
    static const char compiled_class[] = "torch._dynamo.eval_frame.OptimizedModule";
    if (!records_is_record(value))
        return value;
    tffi_value state = inspect_find(value, "state"), args = inspect_find(value, "args");
    if (is_module_state(state))
        return module_contents(job, state);
    if (args.kind == TFFI_LIST && args.count > 0 && is_module_state(args.items[0]))
        return module_contents(job, args.items[0]);
    if (args.kind == TFFI_LIST && args.count > 0 &&
        inspect_is_text(inspect_find(value, RECORDS_CLASS), compiled_class))
        return job->api->copy(
            job, tffi_span(TFFI_DICT, TFFI_ITEMS(tffi_string("_orig_mod"), args.items[0])));
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (holds_tensors(inspect_find(value, parts[i])))
            return inspect_find(value, parts[i]);
    return value;
}
