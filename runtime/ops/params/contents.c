/* Ops over all of a store's entries: training, saving and reporting. */
#include <inttypes.h>

#include "params.h"

/* Whether an entry has a tensor and lies under a prefix. If so, `name` is its path from there. */
static bool is_under(const params_entry *entry, tffi_value prefix, tffi_value *name) {
    return entry->tensor.kind == TFFI_TENSOR && params_strip(entry->path, prefix, name);
}

/* A dict of the parameters under the prefix, each by its first name. */
static tffi_value parameter_dict(tffi_job *job, const params_tree *tree, tffi_value prefix,
                                 bool with_frozen) {
    tffi_value dict = inspect_new_dict(job, tree->count), name;
    bool *listed = job->api->allocate(job, tree->count, sizeof *listed);
    for (int64_t i = 0; listed && i < tree->count; i++) {
        const params_entry *entry = &tree->entries[i];
        if (entry->is_parameter && !listed[entry->tied_to] && is_under(entry, prefix, &name) &&
            (with_frozen || job->api->describe(job, entry->tensor).requires_grad)) {
            listed[entry->tied_to] = true;
            inspect_put(&dict, name, entry->tensor);
        }
    }
    return dict;
}

static tffi_value without_names(tffi_job *job, tffi_value dict) {
    tffi_value tensors = inspect_new_list(job, inspect_count(dict));
    for (int64_t i = 0; i < tensors.count; i++)
        tensors.items[i] = inspect_item(dict, i);
    return tensors;
}

static tffi_value named_trainable(tffi_job *job, params_tree *tree, tffi_value prefix,
                                  const tffi_value *args) {
    (void)args;
    return parameter_dict(job, tree, prefix, false);
}

static tffi_value trainable(tffi_job *job, params_tree *tree, tffi_value prefix,
                            const tffi_value *args) {
    return without_names(job, named_trainable(job, tree, prefix, args));
}

/* An optimizer steps whatever has a gradient, so a frozen tensor loses its last one. */
static tffi_value freeze(tffi_job *job, params_tree *tree, tffi_value prefix,
                         const tffi_value *args) {
    tffi_value tensors = without_names(job, parameter_dict(job, tree, prefix, true));
    for (int64_t i = 0; i < tensors.count; i++)
        TFFI_CALL(job, "requires_grad_", tensors.items[i], tffi_bool(!args[1].integer));
    if (args[1].integer)
        TFFI_CALL(job, "autograd::_set_gradients", tensors, tffi_none());
    return tffi_none();
}

static tffi_value state_dict(tffi_job *job, params_tree *tree, tffi_value prefix,
                             const tffi_value *args) {
    (void)args;
    tffi_value dict = inspect_new_dict(job, tree->count), name;
    for (int64_t i = 0; i < tree->count; i++)
        if (is_under(&tree->entries[i], prefix, &name))
            inspect_put(&dict, name, TFFI_CALL(job, "detach", tree->entries[i].tensor));
    return dict;
}

static tffi_value save(tffi_job *job, params_tree *tree, tffi_value prefix,
                       const tffi_value *args) {
    tffi_value dict = state_dict(job, tree, prefix, args), saver = args[1];
    if (saver.kind == TFFI_STRING)
        return TFFI_CALL(job, "io::save", dict, saver);
    if (saver.kind != TFFI_OBJECT)
        return TFFI_FAIL(job, TFFI_ERROR_TYPE, "a saver must be a path or a Function");
    for (int64_t i = 0; i < dict.count; i += 2) {
        int64_t mark = job->api->mark(job);
        job->api->invoke(job, saver, &dict.items[i], 2);
        job->api->rewind(job, mark);
    }
    return tffi_none();
}

/* ---- Reports ------------------------------------------------------------------------------- */

static tffi_value unused_paths(tffi_job *job, const params_tree *tree, tffi_value prefix) {
    tffi_value known =
        tree->loaders.kind == TFFI_NONE ? tree->unused : params_loader_paths(job, tree->loaders);
    tffi_value unused = inspect_new_list(job, known.count), name;
    int64_t count = 0;
    for (int64_t i = 0; i < unused.count; i++)
        if (params_strip(known.items[i], prefix, &name) &&
            lookup_find(tree->positions, known.items[i]) < 0)
            unused.items[count++] = known.items[i];
    return tffi_list(unused.items, count);
}

static tffi_value report(tffi_job *job, params_tree *tree, tffi_value prefix,
                         const tffi_value *args) {
    (void)args;
    tffi_value fresh = inspect_new_list(job, tree->count), name;
    tffi_value absent = inspect_new_list(job, tree->count);
    fresh.count = absent.count = 0;
    for (int64_t i = 0; i < tree->count && !job->status; i++) {
        const params_entry *entry = &tree->entries[i];
        if (!params_strip(entry->path, prefix, &name))
            continue;
        if (entry->fresh)
            fresh.items[fresh.count++] = entry->path;
        else if (entry->tensor.kind == TFFI_NONE)
            absent.items[absent.count++] = entry->path;
    }
    return TFFI_RESULTS(job, fresh, absent, unused_paths(job, tree, prefix));
}

static tffi_value fail_as_unused(tffi_job *job, tffi_value unused) {
    enum { MAX_SHOWN = 10 };
    tffi_value text = tffi_string("");
    for (int64_t i = 0; i < unused.count && i < MAX_SHOWN; i++)
        text = job->api->format(job, "%s%s'%s'", text.text, i ? ", " : "", unused.items[i].text);
    return TFFI_FAIL(job, TFFI_ERROR_VALUE, "no module asked for %" PRId64 " of the keys: %s%s",
                     unused.count, text.text,
                     unused.count > MAX_SHOWN ? ", ... (params::report lists all)" : "");
}

static tffi_value finish(tffi_job *job, params_tree *tree, tffi_value prefix,
                         const tffi_value *args) {
    if (prefix.count > 0)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "only a whole store can finish, not its child '%s'",
                         prefix.text);
    tffi_value unused = unused_paths(job, tree, prefix);
    if (args[1].integer && unused.count > 0)
        return fail_as_unused(job, unused);
    unused = job->api->hold(job, unused);
    if (job->status)
        return tffi_none();
    job->api->release(&tree->unused);
    job->api->release(&tree->loaders);
    tree->unused = unused;
    return tffi_none();
}

const tffi_op_def content_ops[] = {
    {"params::trainable(Store store) -> Tensor[]", PARAMS_METHOD(trainable),
     .doc = "The tensors that require a gradient, each once, in order of first request."},
    {"params::_named_trainable(Store store) -> Dict(str, Tensor)", PARAMS_METHOD(named_trainable),
     .doc = "The same by their paths from the store's prefix."},
    {"params::freeze(Store store, bool frozen=True) -> ()", PARAMS_METHOD(freeze),
     .doc = "Stops, or starts, the training of the entries under the store's prefix."},
    {"params::state_dict(Store store) -> Dict(str, Tensor)", PARAMS_METHOD(state_dict),
     .doc =
         "Every entry by its path from the store's prefix. The tensors share the store's memory."},
    {"params::save(Store store, Any saver) -> ()", PARAMS_METHOD(save),
     .doc = "Writes the state dict to a path, or calls saver(path, tensor) for each entry."},
    {"params::report(Store store) -> (str[] initialized, str[] absent, str[] unused)",
     PARAMS_METHOD(report),
     .doc = "The full paths of fresh entries, of optional ones that no loader had, and of keys "
            "that no module asked for."},
    {"params::finish(Store store, bool strict=True) -> ()", PARAMS_METHOD(finish),
     .doc = "Frees the loaders, so that no more entries can load. If strict, unused keys are an "
            "error."},
    {0}};
