/* Gives values to the graph of a parsed pickle.
 *
 * A node is evaluated once, however often the pickle refers to it. The caller gets a copy for each
 * reference, though, so each one is charged: a few bytes could else describe terabytes. */
#include "pickle.h"

enum { TEXT_PER_VALUE = sizeof(tffi_value) };

/* This bounds the recursion. A value's own nesting has a lower limit, which copying it checks. */
enum { DEEPEST_NODE = 256 };

typedef struct evaluation {
    tffi_job *job;
    pickle_fetch fetch;
    void *data;
    lookup *storage_numbers; /* by key, into `storages` */
    io_vector storages;
    int64_t cost, allowance;
    int depth;
} evaluation;

static tffi_value evaluate(evaluation *e, pickle_node *node);

static void charge(evaluation *e, int64_t cost) {
    if (!e->job->status && (e->cost += cost) > IO_MAX_EXPANSION)
        TFFI_FAIL(e->job, TFFI_ERROR_LIMIT, "its pickle expands past the limit of %d values",
                  IO_MAX_EXPANSION);
}

/* A container of the items of `first`, followed by the values of some nodes. */
static tffi_value evaluate_items(evaluation *e, tffi_value first, const io_vector *nodes) {
    int64_t count = first.count + nodes->count;
    tffi_value *items = count ? e->job->api->allocate(e->job, count, sizeof *items) : NULL;
    for (int64_t i = 0; i < count && !e->job->status; i++)
        items[i] =
            i < first.count ? first.items[i] : evaluate(e, pickle_item(nodes, i - first.count));
    first.items = items;
    first.count = count;
    return first;
}

/* ---- Storages ------------------------------------------------------------------------------ */

/* An id is ("storage", class, key, device, count). The older format adds a None. The device is
 * not needed, since the caller chooses one. */
bool pickle_identify(tffi_job *job, const pickle_node *node, pickle_storage *storage) {
    enum { TAG, CLASS, KEY, DEVICE, COUNT, VIEW, FIELD_COUNT };
    tffi_value fields[FIELD_COUNT] = {0};
    const pickle_node *id = node->operand;
    bool valid = id->kind == PICKLE_TUPLE && id->items.count <= FIELD_COUNT;
    for (int64_t i = 0; valid && i < id->items.count; i++) {
        valid = pickle_item(&id->items, i)->kind == PICKLE_VALUE;
        fields[i] = pickle_item(&id->items, i)->value;
    }
    *storage =
        (pickle_storage){fields[KEY], (int32_t)fields[CLASS].integer, fields[COUNT].integer, -1};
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
    tffi_value tensor = e->fetch(e->job, e->data, &storage);
    lookup_set(e->job, &e->storage_numbers, storage.key, e->storages.count);
    IO_APPEND(e->job, &e->storages, tensor);
    return tensor;
}

/* ---- Calls --------------------------------------------------------------------------------- */

static bool suits(char letter, const pickle_node *node) {
    static const uint32_t kinds['z'] = {
        ['T'] = TFFI_TENSOR, ['d'] = TFFI_DTYPE,  ['b'] = TFFI_BOOL,  ['i'] = TFFI_INT,
        ['f'] = TFFI_FLOAT,  ['s'] = TFFI_STRING, ['y'] = TFFI_BYTES, ['l'] = TFFI_LIST,
        ['m'] = TFFI_DICT,   ['p'] = TFFI_LIST};
    if (letter == 'S')
        return node->kind == PICKLE_STORAGE;
    return letter == '*' || node->value.kind == kinds[(int)letter];
}

static void charge_parts(evaluation *e, tffi_value parts) {
    for (int64_t i = 0; i < parts.count; i++)
        if (parts.items[i].kind == TFFI_TENSOR)
            pickle_spend_parts(e->job, &e->allowance,
                               e->job->api->describe(e->job, parts.items[i]).element_count);
}

static tffi_value call_global(evaluation *e, const pickle_node *callee, const io_vector *nodes) {
    const pickle_global *global = callee->global;
    if (!global || !global->build)
        return IO_CORRUPT(e->job, "its pickle calls %s, which can't be called",
                          global ? global->name : "a value");
    tffi_value args[PICKLE_MAX_PARAMETERS] = {0};
    const char *letter = global->parameters;
    bool valid = true;
    for (int64_t i = 0; valid && i < nodes->count; i++, letter++) {
        letter += *letter == '|';
        if (*letter && *letter != '_')
            args[i] = evaluate(e, pickle_item(nodes, i));
        valid = *letter == '_' || (*letter && suits(*letter, pickle_item(nodes, i)));
        if (valid && *letter == 'p')
            charge_parts(e, args[i]);
    }
    const char *optional = strchrnul(global->parameters, '|');
    if (!valid || letter < optional)
        IO_CORRUPT(e->job, "its pickle calls %s with the wrong arguments", global->name);
    return e->job->status ? tffi_none() : global->build(e->job, args);
}

static bool is_script_object(const pickle_node *node) {
    return node->kind == PICKLE_CALL && node->callee->kind == PICKLE_SCRIPT_CLASS;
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
static tffi_value flatten_script_object(evaluation *e, const pickle_node *object) {
    tffi_job *job = e->job;
    if (!object->state || object->state->kind != PICKLE_DICT)
        return IO_CORRUPT(job, "only the code of %s can restore it: use jit::load if you trust it",
                          object->callee->value.text);
    tffi_value state = evaluate(e, object->state);
    io_vector pairs = {0};
    for (int64_t i = 0; !job->status && i < state.count; i += 2) {
        tffi_value name = state.items[i], value = state.items[i + 1];
        if (name.kind != TFFI_STRING)
            return IO_CORRUPT(job, "an attribute's name is not a string");
        if (is_script_object(pickle_item(&object->state->items, i + 1))) {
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

static tffi_value evaluate_call(evaluation *e, const pickle_node *call) {
    if (is_script_object(call))
        return flatten_script_object(e, call);
    const pickle_node *callee = call->callee;
    const io_vector *args = &call->operand->items;
    /* A tensor with Python attributes wraps the real call: (function, class, args, attributes). */
    if (callee->global && inspect_is_text(callee->value, "torch._tensor._rebuild_from_type_v2") &&
        args->count == 4 && pickle_item(args, 2)->kind == PICKLE_TUPLE) {
        callee = pickle_item(args, 0);
        args = &pickle_item(args, 2)->items;
    }
    tffi_value result = call_global(e, callee, args);
    if (call->items.count == 0)
        return result;
    if (result.kind != TFFI_DICT)
        return IO_CORRUPT(e->job, "its pickle sets items in what is not a dict");
    return evaluate_items(e, result, &call->items);
}

/* ---- Nodes --------------------------------------------------------------------------------- */

static tffi_value evaluate_afresh(evaluation *e, const pickle_node *node) {
    switch (node->kind) {
    case PICKLE_HUGE_INT:
        return IO_CORRUPT(e->job, "it holds an integer of more than 64 bits");
    case PICKLE_LIST:
        return evaluate_items(e, tffi_list(NULL, 0), &node->items);
    case PICKLE_TUPLE:
        return evaluate_items(e, tffi_tuple(NULL, 0), &node->items);
    case PICKLE_DICT:
        return evaluate_items(e, tffi_span(TFFI_DICT, NULL, 0), &node->items);
    case PICKLE_CALL:
        return evaluate_call(e, node);
    case PICKLE_STORAGE:
        return evaluate_storage(e, node);
    default:
        if (node->value.kind == TFFI_STRING || node->value.kind == TFFI_BYTES)
            charge(e, node->value.count / TEXT_PER_VALUE);
        return node->value;
    }
}

static tffi_value evaluate(evaluation *e, pickle_node *node) {
    if (node->progress == PICKLE_DONE)
        charge(e, node->cost);
    else if (node->progress == PICKLE_STARTED)
        IO_CORRUPT(e->job, "it has a value that holds itself");
    else if (e->depth == DEEPEST_NODE)
        io_fail_as_too_deep(e->job);
    else if (!e->job->status) {
        int64_t cost_before = e->cost;
        node->progress = PICKLE_STARTED;
        charge(e, 1);
        e->depth++;
        node->value = evaluate_afresh(e, node);
        e->depth--;
        node->cost = e->cost - cost_before;
        node->progress = PICKLE_DONE;
    }
    return e->job->status ? tffi_none() : node->value;
}

tffi_value pickle_evaluate(tffi_job *job, pickle_node *root, int64_t file_size, pickle_fetch fetch,
                           void *data) {
    evaluation e = {job, fetch, data, .storage_numbers = io_lookup_new(job),
                    .allowance = io_allowance(file_size)};
    return job->status ? tffi_none() : job->api->copy(job, evaluate(&e, root));
}
