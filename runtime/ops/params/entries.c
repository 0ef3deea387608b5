/* How entries join a store: a module asks for one, or ties one to another. */
#include <stdlib.h>

#include "params.h"

/* The arguments of params::get. */
enum { NAME = 1, SHAPE, INIT, SCALE, OPTIONAL, BUFFER, FROZEN, DTYPE };

/* Takes a copy of the entry's values. Returns its tensor. */
static tffi_value append(tffi_job *job, params_tree *tree, params_entry entry) {
    if (lookup_find(tree->positions, entry.path) >= 0)
        TFFI_FAIL(job, TFFI_ERROR_USAGE, "a callback made '%s' while it was loading",
                  entry.path.text);
    if (tree->count == tree->capacity) {
        int64_t capacity = 2 * tree->capacity + 16;
        params_entry *entries = realloc(tree->entries, (size_t)capacity * sizeof *entries);
        if (!entries)
            return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
        tree->entries = entries;
        tree->capacity = capacity;
    }
    entry.path = job->api->hold(job, entry.path);
    entry.tensor = job->api->hold(job, entry.tensor);
    lookup_set(job, &tree->positions, entry.path, tree->count);
    if (job->status) {
        job->api->release(&entry.path);
        job->api->release(&entry.tensor);
    } else {
        tree->entries[tree->count++] = entry;
    }
    return entry.tensor;
}

static void check_shape(tffi_job *job, tffi_value path, tffi_value tensor, tffi_value shape) {
    tffi_array loaded = job->api->describe(job, tensor),
               wanted = inspect_array_of_shape(job, shape);
    if (!inspect_same_shape(&loaded, &wanted))
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "'%s' has shape %s, but the module asks for %s", path.text,
                  inspect_shape_text(job, &loaded), inspect_shape_text(job, &wanted));
}

static bool ends_with(tffi_value path, tffi_value end) {
    int64_t start = path.count - end.count;
    return start > 0 && path.text[start - 1] == '.' && strcmp(path.text + start, end.text) == 0;
}

/* The usual cause is a prefix that the file or the module has and the other lacks. */
static tffi_value fail_as_missing(tffi_job *job, const params_tree *tree, tffi_value path) {
    if (tree->loaders.kind == TFFI_NONE)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "'%s' is missing: the store is finished",
                         path.text);
    tffi_value known = params_loader_paths(job, tree->loaders);
    for (int64_t i = 0; i < known.count; i++)
        if (ends_with(known.items[i], path) || ends_with(path, known.items[i]))
            return TFFI_FAIL(job, TFFI_ERROR_VALUE,
                             "'%s' is missing, but a loader has '%s': does it need a rename or a "
                             "prefix?",
                             path.text, known.items[i].text);
    return TFFI_FAIL(job, TFFI_ERROR_VALUE, "'%s' is missing: no loader has it", path.text);
}

static bool is_floating(tffi_job *job, tffi_value tensor) {
    return TFFI_CALL(job, "is_floating_point", tensor).integer != 0;
}

/* Always a copy: training must not change the loader's tensor, which other stores may read. */
static tffi_value copy_of(tffi_job *job, const params_tree *tree, tffi_value source,
                          tffi_value dtype) {
    if (dtype.kind == TFFI_NONE && is_floating(job, source))
        dtype = tree->dtype;
    tffi_value copy = TFFI_CALL(job, "empty_like", source, tffi_named("dtype", dtype),
                                tffi_named("device", tree->device),
                                tffi_named("memory_format", tffi_string("contiguous_format")));
    TFFI_CALL(job, "copy_", copy, source);
    return copy;
}

static tffi_value initialized(tffi_job *job, const params_tree *tree, const tffi_value *args) {
    tffi_value dtype = args[DTYPE].kind == TFFI_NONE ? tree->dtype : args[DTYPE];
    tffi_value tensor = TFFI_CALL(job, "zeros", args[SHAPE], tffi_named("dtype", dtype),
                                  tffi_named("device", tree->device));
    params_initialize(job, tensor, args[INIT], args[SCALE]);
    return tensor;
}

static tffi_value module_of(tffi_value path) {
    const char *dot = strrchr(path.text, '.');
    return tffi_span(TFFI_STRING, path.text, dot ? dot - path.text : 0);
}

/* The chain is copied, since a callback may finish the store. */
static params_answer ask(tffi_job *job, const params_tree *tree, tffi_value path, tffi_value shape,
                         bool accept_fresh) {
    return params_loader_ask(job, job->api->copy(job, tree->loaders), path, shape, accept_fresh);
}

static tffi_value create(tffi_job *job, params_tree *tree, tffi_value path,
                         const tffi_value *args) {
    params_check_initializer(job, args[INIT], args[SCALE]);
    /* A layer that was trained without its optional bias must not gain a fresh one. */
    bool accept_fresh =
        !args[OPTIONAL].integer || lookup_find(tree->loaded_modules, module_of(path)) < 0;
    params_answer answer = ask(job, tree, path, args[SHAPE], accept_fresh);
    params_entry entry = {.path = path, .fresh = answer.fresh};
    if (job->status)
        return tffi_none();
    if (answer.fresh) {
        entry.tensor = initialized(job, tree, args);
    } else if (answer.tensor.kind == TFFI_TENSOR) {
        check_shape(job, path, answer.tensor, args[SHAPE]);
        entry.tensor = copy_of(job, tree, answer.tensor, args[DTYPE]);
        lookup_set(job, &tree->loaded_modules, module_of(path), 0);
    } else if (!args[OPTIONAL].integer) {
        return fail_as_missing(job, tree, path);
    }
    entry.is_parameter =
        entry.tensor.kind == TFFI_TENSOR && !args[BUFFER].integer &&
        (is_floating(job, entry.tensor) || TFFI_CALL(job, "is_complex", entry.tensor).integer);
    if (entry.is_parameter && !args[FROZEN].integer)
        TFFI_CALL(job, "requires_grad_", entry.tensor);
    entry.tied_to = tree->count;
    return append(job, tree, entry);
}

static tffi_value path_of(tffi_job *job, tffi_value prefix, tffi_value name) {
    if (name.count == 0)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "an entry's name can't be empty");
    return params_join(job, prefix, name);
}

static tffi_value get(tffi_job *job, params_tree *tree, tffi_value prefix, const tffi_value *args) {
    tffi_value path = path_of(job, prefix, args[NAME]);
    int64_t position = lookup_find(tree->positions, path);
    if (position < 0)
        return create(job, tree, path, args);
    tffi_value tensor = tree->entries[position].tensor;
    if (tensor.kind == TFFI_TENSOR)
        check_shape(job, path, tensor, args[SHAPE]);
    else if (!args[OPTIONAL].integer)
        fail_as_missing(job, tree, path);
    return tensor;
}

/* A source that holds other values under the second name was not saved from a tied model. */
static void check_agreement(tffi_job *job, const params_tree *tree, const params_entry *target,
                            tffi_value path) {
    tffi_array array = job->api->describe(job, target->tensor);
    tffi_value shape = inspect_ints(job, array.shape, array.rank);
    tffi_value loaded = ask(job, tree, path, shape, false).tensor;
    if (loaded.kind != TFFI_TENSOR)
        return;
    check_shape(job, path, loaded, shape);
    if (!TFFI_CALL(job, "equal", TFFI_CALL(job, "to.other", loaded, target->tensor), target->tensor)
             .integer)
        TFFI_FAIL(job, TFFI_ERROR_VALUE,
                  "'%s' is tied to '%s', but a loader has other values for it: skip or rename them",
                  path.text, target->path.text);
}

static tffi_value tie(tffi_job *job, params_tree *tree, tffi_value prefix, const tffi_value *args) {
    tffi_value path = path_of(job, prefix, args[NAME]);
    int64_t position = lookup_find(tree->positions, args[2]);
    if (position < 0 || tree->entries[position].tensor.kind == TFFI_NONE)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "can't tie '%s' to '%.*s', which is no entry yet",
                         path.text, (int)args[2].count, args[2].text);
    params_entry entry = tree->entries[position];
    position = lookup_find(tree->positions, path);
    if (position >= 0 && tree->entries[position].tied_to != entry.tied_to)
        return TFFI_FAIL(job, TFFI_ERROR_VALUE, "can't tie '%s', which is another entry already",
                         path.text);
    if (position >= 0)
        return entry.tensor;
    check_agreement(job, tree, &entry, path);
    entry.path = path;
    return append(job, tree, entry);
}

const tffi_op_def entry_ops[] = {
    {"params::get(Store store, str name, int[] shape, *, Any init=None, float? scale=None, "
     "bool optional=False, bool buffer=False, bool frozen=False, ScalarType? dtype=None) -> "
     "Tensor?",
     PARAMS_METHOD(get),
     .doc =
         "The store's tensor of this name and shape, loaded or initialised at the first request. "
         "`init` is a number, a name such as 'kaiming_normal', or a Function that fills a tensor."},
    {"params::tie(Store store, str name, str target) -> Tensor", PARAMS_METHOD(tie),
     .doc = "Gives the entry at the full path `target` a second name, and returns its tensor."},
    {0}};
