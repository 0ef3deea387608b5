/* Gives values to the graph of a parsed pickle.
 *
 * A node is evaluated once, however often the pickle refers to it. The caller gets a copy for each
 * reference, though, so each one is charged: a few bytes could else describe terabytes. */
#include "pickle.h"

enum { TEXT_PER_VALUE = sizeof(tffi_value) };

/* This bounds the recursion. A value's own nesting has a lower limit, which copying it checks. */
enum { DEEPEST_NODE = 256 };

/* Objects that all refer to one another would expand without end. So the further references to
 * objects that aren't small have an allowance, and those past it are omitted. Objects that hold
 * tensors have their own, so that a model's much repeated settings don't cost it a tied module. */
enum { SMALL_OBJECT = 100, REPEATED_OBJECTS = IO_MAX_EXPANSION / 10 };

typedef struct evaluation {
    tffi_job *job;
    const io_source *file;
    pickle_fetch fetch;
    void *data;
    lookup *storage_numbers; /* by key, into `storages` */
    io_vector storages;
    int64_t cost, allowance;
    int64_t spelled_text; /* the part of the cost that is text in its first place, which is free */
    int64_t repeated_costs[2]; /* towards REPEATED_OBJECTS, without tensors and with */
    int64_t tensors_met;
    int64_t depth, deepest;
} evaluation;

static tffi_value evaluate(evaluation *e, pickle_node *node);

static void charge(evaluation *e, int64_t cost) {
    if (!e->job->status && (e->cost += cost) - e->spelled_text > IO_MAX_EXPANSION)
        TFFI_FAIL(e->job, TFFI_ERROR_LIMIT, "its pickle expands past the limit of %d values",
                  IO_MAX_EXPANSION);
}

static tffi_value evaluate_items(evaluation *e, tffi_value empty, const io_vector *nodes) {
    tffi_value *items =
        nodes->count ? e->job->api->allocate(e->job, nodes->count, sizeof *items) : NULL;
    for (int64_t i = 0; items && i < nodes->count && !e->job->status; i++)
        items[i] = evaluate(e, pickle_item(nodes, i));
    empty.items = items;
    empty.count = items ? nodes->count : 0;
    return empty;
}

/* ---- Storages ------------------------------------------------------------------------------ */

/* An id is ("storage", class, key, device, count). The older format adds a None. */
bool pickle_identify(tffi_job *job, const pickle_node *node, pickle_storage *storage) {
    enum { TAG, CLASS, KEY, DEVICE, COUNT, VIEW, FIELD_COUNT };
    tffi_value fields[FIELD_COUNT] = {0};
    const pickle_node *id = node->id;
    bool valid = id->kind == PICKLE_TUPLE && id->items.count <= FIELD_COUNT;
    for (int64_t i = 0; valid && i < id->items.count; i++) {
        valid = pickle_item(&id->items, i)->kind == PICKLE_VALUE;
        fields[i] = pickle_item(&id->items, i)->value;
    }
    *storage = (pickle_storage){fields[KEY], fields[DEVICE], (int32_t)fields[CLASS].integer,
                                fields[COUNT].integer, -1};
    if (valid && inspect_is_text(fields[TAG], "storage") && fields[CLASS].kind == TFFI_DTYPE &&
        io_spell_dtype(IO_STORAGE_CLASS, storage->dtype) && fields[KEY].kind == TFFI_STRING &&
        fields[KEY].count <= UINT8_MAX && fields[VIEW].kind == TFFI_NONE)
        storage->size = io_byte_count(storage->dtype, tffi_list(&fields[COUNT], 1));
    if (storage->size < 0)
        IO_CORRUPT(job, "its pickle refers to a storage by an invalid id");
    return !job->status;
}

/* Tensors that name one key share memory. Empty storages may share a key across dtypes. */
static tffi_value evaluate_storage(evaluation *e, const pickle_node *node) {
    pickle_storage storage;
    if (!pickle_identify(e->job, node, &storage))
        return tffi_none();
    int64_t number = storage.size ? lookup_find(e->storage_numbers, storage.key) : -1;
    if (number >= 0 && number < e->storages.count)
        return ((tffi_value *)e->storages.items)[number];
    tffi_value tensor =
        io_source_relocate(e->job, e->file, e->fetch(e->job, e->data, &storage), storage.device);
    lookup_set(e->job, &e->storage_numbers, storage.key, e->storages.count);
    IO_APPEND(e->job, &e->storages, tensor);
    return tensor;
}

/* ---- Calls --------------------------------------------------------------------------------- */

static bool suits(char letter, const pickle_node *node, tffi_value value) {
    static const uint32_t kinds['z'] = {
        ['T'] = TFFI_TENSOR, ['d'] = TFFI_DTYPE,  ['b'] = TFFI_BOOL,  ['i'] = TFFI_INT,
        ['f'] = TFFI_FLOAT,  ['s'] = TFFI_STRING, ['y'] = TFFI_BYTES, ['l'] = TFFI_LIST,
        ['m'] = TFFI_DICT,   ['p'] = TFFI_LIST};
    if (letter == 'S')
        return node->kind == PICKLE_STORAGE;
    return letter == '*' || value.kind == kinds[(int)letter];
}

static void charge_parts(evaluation *e, tffi_value parts) {
    for (int64_t i = 0; i < parts.count; i++)
        if (parts.items[i].kind == TFFI_TENSOR)
            pickle_spend_parts(e->job, &e->allowance,
                               e->job->api->describe(e->job, parts.items[i]).element_count);
}

/* None if the call has no stand-in, or is one for an object that has none: a parameter may wrap a
 * tensor of another library. Other wrong arguments for a tensor are a fault in the file. */
static tffi_value call_global(evaluation *e, const pickle_node *callee, const io_vector *nodes) {
    const pickle_global *global = callee->kind == PICKLE_GLOBAL ? callee->global : NULL;
    if (!global)
        return tffi_none();
    tffi_value args[PICKLE_MAX_PARAMETERS] = {0};
    const char *letter = global->parameters;
    bool valid = true;
    for (int64_t i = 0; valid && i < nodes->count; i++, letter++) {
        letter += *letter == '|';
        pickle_node *node = pickle_item(nodes, i);
        if (*letter && *letter != '_')
            args[i] = evaluate(e, node);
        valid = *letter == '_' || (*letter && suits(*letter, node, args[i]));
        if (!valid && *letter == 'T' && records_is_record(args[i]))
            return tffi_none();
        if (valid && *letter == 'p')
            charge_parts(e, args[i]);
    }
    valid &= letter >= strchrnul(global->parameters, '|');
    if (!valid && inspect_starts_with(global->name, "torch._utils."))
        IO_CORRUPT(e->job, "its pickle calls %s with the wrong arguments", global->name);
    return valid && !e->job->status ? global->build(e->job, args) : tffi_none();
}

static bool is_named_with(const pickle_node *node, const char *prefix) {
    return node->kind == PICKLE_GLOBAL && inspect_starts_with(node->value.text, prefix);
}

static bool is_script_object(const pickle_node *node) {
    return node->kind == PICKLE_CALL && is_named_with(node->call->callee, "__torch__.");
}

/* An attribute's name can't hold a dot, so Rust's binding saves bars in their place. */
static void add_attribute(evaluation *e, io_vector *pairs, tffi_value name, tffi_value value) {
    charge(e, 1 + name.count / TEXT_PER_VALUE);
    for (int64_t i = 0; i < name.count; i++)
        if (name.text[i] == '|')
            ((char *)name.text)[i] = '.';
    IO_APPEND(e->job, pairs, name);
    IO_APPEND(e->job, pairs, value);
}

/* libtorch's archives hold a tree of modules. It becomes one dict with dotted names, as in a
 * state_dict, which also has no absent parameters and no training flags. */
static tffi_value flatten_script_object(evaluation *e, const pickle_call *object) {
    tffi_job *job = e->job;
    pickle_node *attributes = object->parts[PICKLE_STATE];
    if (!attributes || attributes->kind != PICKLE_DICT || attributes->progress == PICKLE_STARTED)
        return IO_CORRUPT(job, "only the code of %s can restore it: use jit::load if you trust it",
                          object->callee->value.text);
    tffi_value state = evaluate(e, attributes);
    io_vector pairs = {0};
    for (int64_t i = 0; !job->status && i < state.count; i += 2) {
        tffi_value name = state.items[i], value = state.items[i + 1];
        if (name.kind != TFFI_STRING)
            return IO_CORRUPT(job, "an attribute's name is not a string");
        if (is_script_object(pickle_item(&attributes->items, i + 1))) {
            for (int64_t j = 0; !job->status && j < value.count; j += 2)
                add_attribute(e, &pairs,
                              job->api->format(job, "%.*s.%s", (int)name.count, name.text,
                                               value.items[j].text),
                              value.items[j + 1]);
        } else if (value.kind != TFFI_NONE && !inspect_is_text(name, "training"))
            add_attribute(e, &pairs, job->api->copy(job, name), value);
    }
    return tffi_span(TFFI_DICT, pairs.items, pairs.count);
}

/* What a call's stand-in makes, or else None. Only an empty dict takes items. */
static tffi_value restore(evaluation *e, const pickle_call *call) {
    const pickle_node *callee = call->callee;
    const io_vector *args = &call->parts[PICKLE_ARGS]->items;
    /* A tensor with Python attributes wraps the real call: (function, class, args, attributes). */
    if (is_named_with(callee, "torch._tensor._rebuild_from_type") && args->count == 4 &&
        pickle_item(args, 2)->kind == PICKLE_TUPLE) {
        callee = pickle_item(args, 0);
        args = &pickle_item(args, 2)->items;
    }
    if (call->parts[PICKLE_KEYWORDS] || call->parts[PICKLE_ELEMENTS])
        return tffi_none();
    tffi_value result = call_global(e, callee, args);
    if (!call->parts[PICKLE_ITEMS])
        return result;
    if (result.kind != TFFI_DICT || result.count > 0)
        return tffi_none();
    e->depth--; /* the items are the dict's own, not a part of it */
    result = evaluate(e, call->parts[PICKLE_ITEMS]);
    e->depth++;
    return result;
}

/* ---- Records ------------------------------------------------------------------------------- */

/* A name comes from the memo for a byte or two, so it is charged as other text is. */
static tffi_value name_of(evaluation *e, const pickle_node *global) {
    charge(e, global->value.count / TEXT_PER_VALUE);
    return global->value;
}

static tffi_value class_of(evaluation *e, const pickle_node *node) {
    if (node->kind == PICKLE_CALL)
        return node->call->callee->kind == PICKLE_GLOBAL ? name_of(e, node->call->callee)
                                                         : tffi_string("call");
    return tffi_string(node->kind == PICKLE_DICT   ? "builtins.dict"
                       : node->kind == PICKLE_LIST ? "builtins.list"
                                                   : "builtins.tuple");
}

static void reach(evaluation *e, int64_t height) {
    if (e->depth + height > e->deepest)
        e->deepest = e->depth + height;
}

/* A record with one string besides its class. */
static tffi_value small_record(evaluation *e, tffi_value class, const char *key, tffi_value text) {
    tffi_value record = records_new(e->job, class, 1);
    inspect_put(&record, tffi_string(key), text);
    charge(e, 1 + record.count);
    reach(e, 1);
    return record;
}

static tffi_value omit(evaluation *e, const pickle_node *node, const char *cause) {
    return small_record(e, class_of(e, node), RECORDS_OMITTED, tffi_string(cause));
}

static tffi_value make_record(evaluation *e, const pickle_node *node) {
    static const char *const names[PICKLE_PARTS] = {"args", "kwargs", "state", "elements", "items"};
    const pickle_call *call = node->call;
    tffi_value record = records_new(e->job, class_of(e, node), 1 + PICKLE_PARTS);
    if (call->callee->kind != PICKLE_GLOBAL)
        inspect_put(&record, tffi_string("function"), evaluate(e, call->callee));
    for (int i = 0; i < PICKLE_PARTS; i++)
        if (call->parts[i] && (i != PICKLE_ARGS || call->parts[i]->items.count > 0))
            inspect_put(&record, tffi_string(names[i]), evaluate(e, call->parts[i]));
    charge(e, 1 + inspect_count(record));
    reach(e, 0);
    return record;
}

static tffi_value evaluate_call(evaluation *e, const pickle_node *node) {
    if (is_script_object(node))
        return flatten_script_object(e, node->call);
    tffi_value value = restore(e, node->call);
    if (value.kind != TFFI_NONE)
        return records_with_plain_keys(e->job, value);
    value = pickle_restore_numpy(e->job, e->file, make_record(e, node));
    node->call->is_record = value.kind == TFFI_DICT;
    return value;
}

/* ---- Nodes --------------------------------------------------------------------------------- */

static tffi_value evaluate_by_kind(evaluation *e, const pickle_node *node) {
    switch (node->kind) {
    case PICKLE_LIST:
        return evaluate_items(e, tffi_list(NULL, 0), &node->items);
    case PICKLE_TUPLE:
        return evaluate_items(e, tffi_tuple(NULL, 0), &node->items);
    case PICKLE_DICT:
        return records_with_plain_keys(
            e->job, evaluate_items(e, tffi_span(TFFI_DICT, NULL, 0), &node->items));
    case PICKLE_CALL:
        return evaluate_call(e, node);
    case PICKLE_STORAGE:
        return evaluate_storage(e, node);
    default:
        if (node->value.kind == TFFI_STRING || node->value.kind == TFFI_BYTES) {
            e->spelled_text += node->value.count / TEXT_PER_VALUE;
            charge(e, node->value.count / TEXT_PER_VALUE);
        }
        return node->value;
    }
}

static void evaluate_afresh(evaluation *e, pickle_node *node) {
    int64_t cost_before = e->cost, deepest_before = e->deepest, tensors_before = e->tensors_met;
    node->progress = PICKLE_STARTED;
    charge(e, 1);
    e->deepest = e->depth++;
    node->value = evaluate_by_kind(e, node);
    e->depth--;
    node->progress = PICKLE_DONE;
    node->cost = node->value.kind == TFFI_TENSOR ? 1 : e->cost - cost_before;
    node->height = inspect_has_items(node->value) ? (int32_t)(e->deepest - e->depth) : 0;
    node->has_tensors = node->value.kind == TFFI_TENSOR || e->tensors_met > tensors_before;
    e->deepest = deepest_before;
}

/* An object never makes its file unreadable: where it can't be given whole, it is omitted. */
static tffi_value evaluate(evaluation *e, pickle_node *node) {
    bool is_call = node->kind == PICKLE_CALL, is_repeated = node->progress == PICKLE_DONE;
    if (node->kind == PICKLE_GLOBAL)
        return small_record(e, tffi_string("global"), "name", name_of(e, node));
    if (node->progress == PICKLE_STARTED)
        return omit(e, node, "cycle");
    if (is_call && !is_repeated && e->depth > DEEPEST_NODE / 2)
        return omit(e, node, "depth");
    if (!is_repeated && e->depth == DEEPEST_NODE)
        io_fail_as_too_deep(e->job);
    if (!is_repeated && !e->job->status)
        evaluate_afresh(e, node);
    if (e->job->status)
        return tffi_none();
    if (is_call && node->call->is_record) {
        if (e->depth + node->height > TFFI_MAX_NESTING)
            return omit(e, node, "depth");
        if (is_repeated && node->cost > SMALL_OBJECT &&
            (e->repeated_costs[node->has_tensors] += node->cost) > REPEATED_OBJECTS)
            return omit(e, node, "repeat");
    }
    charge(e, is_repeated ? node->cost : 0);
    reach(e, node->height);
    e->tensors_met += node->has_tensors;
    return node->value;
}

tffi_value pickle_evaluate(tffi_job *job, pickle_node *root, const io_source *file,
                           pickle_fetch fetch, void *data) {
    evaluation e = {job,
                    file,
                    fetch,
                    data,
                    .storage_numbers = io_lookup_new(job),
                    .allowance = io_allowance(file->size)};
    return job->status ? tffi_none() : job->api->copy(job, evaluate(&e, root));
}
