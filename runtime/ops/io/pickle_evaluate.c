/* Evaluates the graph of a parsed pickle.
 *
 * A node is evaluated once, but the caller gets a copy for each reference to it. So each reference
 * counts towards IO_MAX_EXPANSION, or else a few bytes could expand to terabytes. */
#include "pickle.h"

enum { TEXT_PER_VALUE = sizeof(tffi_value) };

/* This bounds the recursion. A value's own nesting has a lower limit, which copying it checks. */
enum { MAX_NODE_DEPTH = 256 };

/* Objects that all refer to one another would expand without end. So repeated references to large
 * objects have a budget, past which they are omitted. Objects that hold tensors have a separate
 * budget, so that a model's much repeated settings can't cause a tied module to be omitted. */
enum { SMALL_OBJECT = 100, REPEATED_OBJECTS = IO_MAX_EXPANSION / 10 };

typedef struct evaluator {
    tffi_job *job;
    const io_source *file;
    pickle_fetch fetch;
    void *data;
    lookup *storage_numbers; /* by key, into `storages` */
    io_vector storages;
    int64_t cost, allowance;
    int64_t free_text; /* the cost of each string's first use, which is exempt from the limit */
    int64_t repeated_costs[2]; /* towards REPEATED_OBJECTS, without tensors and with */
    int64_t tensors_met;
    int64_t depth, deepest;
} evaluator;

static tffi_value evaluate(evaluator *self, pickle_node *node);

static void charge(evaluator *self, int64_t cost) {
    if (!self->job->status && (self->cost += cost) - self->free_text > IO_MAX_EXPANSION)
        TFFI_FAIL(self->job, TFFI_ERROR_LIMIT, "its pickle expands past the limit of %d values",
                  IO_MAX_EXPANSION);
}

static tffi_value evaluate_items(evaluator *self, tffi_value empty, const io_vector *nodes) {
    tffi_value *items =
        nodes->count ? self->job->api->allocate(self->job, nodes->count, sizeof *items) : NULL;
    for (int64_t i = 0; items && i < nodes->count && !self->job->status; i++)
        items[i] = evaluate(self, pickle_item(nodes, i));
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
        io_dtype_name(IO_STORAGE_CLASS, storage->dtype) && fields[KEY].kind == TFFI_STRING &&
        fields[KEY].count <= UINT8_MAX && fields[VIEW].kind == TFFI_NONE)
        storage->size = io_byte_count(storage->dtype, tffi_list(&fields[COUNT], 1));
    if (storage->size < 0)
        IO_CORRUPT(job, "its pickle refers to a storage by an invalid id");
    return !job->status;
}

/* Tensors that name one key share memory. Empty storages may share a key across dtypes. */
static tffi_value evaluate_storage(evaluator *self, const pickle_node *node) {
    pickle_storage storage;
    if (!pickle_identify(self->job, node, &storage))
        return tffi_none();
    int64_t number = storage.size ? lookup_find(self->storage_numbers, storage.key) : -1;
    if (number >= 0 && number < self->storages.count)
        return ((tffi_value *)self->storages.items)[number];
    tffi_value tensor = io_source_relocate(
        self->job, self->file, self->fetch(self->job, self->data, &storage), storage.device);
    lookup_set(self->job, &self->storage_numbers, storage.key, self->storages.count);
    IO_APPEND(self->job, &self->storages, tensor);
    return tensor;
}

/* ---- Calls --------------------------------------------------------------------------------- */

static bool matches_type(char letter, const pickle_node *node, tffi_value value) {
    static const uint32_t kinds['z'] = {
        ['T'] = TFFI_TENSOR, ['d'] = TFFI_DTYPE,  ['b'] = TFFI_BOOL,  ['i'] = TFFI_INT,
        ['f'] = TFFI_FLOAT,  ['s'] = TFFI_STRING, ['y'] = TFFI_BYTES, ['l'] = TFFI_LIST,
        ['m'] = TFFI_DICT,   ['p'] = TFFI_LIST};
    if (letter == 'S')
        return node->kind == PICKLE_STORAGE;
    return letter == '*' || value.kind == kinds[(int)letter];
}

static void charge_parts(evaluator *self, tffi_value parts) {
    for (int64_t i = 0; i < parts.count; i++)
        if (parts.items[i].kind == TFFI_TENSOR)
            pickle_spend_parts(self->job, &self->allowance,
                               self->job->api->describe(self->job, parts.items[i]).element_count);
}

/* None if the function has no stand-in, or if a tensor argument is an unknown object, as when a
 * parameter wraps another library's tensor. Any other wrong argument means a corrupt file. */
static tffi_value call_global(evaluator *self, const pickle_node *callee, const io_vector *nodes) {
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
            args[i] = evaluate(self, node);
        valid = *letter == '_' || (*letter && matches_type(*letter, node, args[i]));
        if (!valid && *letter == 'T' && records_is_record(args[i]))
            return tffi_none();
        if (valid && *letter == 'p')
            charge_parts(self, args[i]);
    }
    valid &= letter >= strchrnul(global->parameters, '|');
    if (!valid && inspect_starts_with(global->name, "torch._utils."))
        IO_CORRUPT(self->job, "its pickle calls %s with the wrong arguments", global->name);
    return valid && !self->job->status ? global->build(self->job, args) : tffi_none();
}

static bool is_named_with(const pickle_node *node, const char *prefix) {
    return node->kind == PICKLE_GLOBAL && inspect_starts_with(node->value.text, prefix);
}

static bool is_script_object(const pickle_node *node) {
    return node->kind == PICKLE_CALL && is_named_with(node->call->callee, "__torch__.");
}

/* An attribute's name can't hold a dot, so Rust's binding saves bars in their place. */
static void add_attribute(evaluator *self, io_vector *pairs, tffi_value name, tffi_value value) {
    charge(self, 1 + name.count / TEXT_PER_VALUE);
    for (int64_t i = 0; i < name.count; i++)
        if (name.text[i] == '|')
            ((char *)name.text)[i] = '.';
    IO_APPEND(self->job, pairs, name);
    IO_APPEND(self->job, pairs, value);
}

/* libtorch's archives hold a tree of modules. It becomes one dict with dotted names, as in a
 * state_dict, which also has no absent parameters and no training flags. */
static tffi_value flatten_script_object(evaluator *self, const pickle_call *object) {
    tffi_job *job = self->job;
    pickle_node *attributes = object->parts[PICKLE_STATE];
    if (!attributes || attributes->kind != PICKLE_DICT || attributes->progress == PICKLE_STARTED)
        return IO_CORRUPT(job, "only the code of %s can restore it: use jit::load if you trust it",
                          object->callee->value.text);
    tffi_value state = evaluate(self, attributes);
    io_vector pairs = {0};
    for (int64_t i = 0; !job->status && i < state.count; i += 2) {
        tffi_value name = state.items[i], value = state.items[i + 1];
        if (name.kind != TFFI_STRING)
            return IO_CORRUPT(job, "an attribute's name is not a string");
        if (is_script_object(pickle_item(&attributes->items, i + 1))) {
            for (int64_t j = 0; !job->status && j < value.count; j += 2)
                add_attribute(self, &pairs,
                              job->api->format(job, "%.*s.%s", (int)name.count, name.text,
                                               value.items[j].text),
                              value.items[j + 1]);
        } else if (value.kind != TFFI_NONE && !inspect_is_text(name, "training"))
            add_attribute(self, &pairs, job->api->copy(job, name), value);
    }
    return tffi_span(TFFI_DICT, pairs.items, pairs.count);
}

/* What a call's stand-in makes, or else None. Only an empty dict takes items. */
static tffi_value restore(evaluator *self, const pickle_call *call) {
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
    tffi_value result = call_global(self, callee, args);
    if (!call->parts[PICKLE_ITEMS])
        return result;
    if (result.kind != TFFI_DICT || result.count > 0)
        return tffi_none();
    self->depth--; /* the items are the dict's own, not a part of it */
    result = evaluate(self, call->parts[PICKLE_ITEMS]);
    self->depth++;
    return result;
}

/* ---- Records ------------------------------------------------------------------------------- */

/* A name comes from the memo for a byte or two, so it is charged as other text is. */
static tffi_value name_of(evaluator *self, const pickle_node *global) {
    charge(self, global->value.count / TEXT_PER_VALUE);
    return global->value;
}

static tffi_value class_of(evaluator *self, const pickle_node *node) {
    if (node->kind == PICKLE_CALL)
        return node->call->callee->kind == PICKLE_GLOBAL ? name_of(self, node->call->callee)
                                                         : tffi_string("call");
    return tffi_string(node->kind == PICKLE_DICT   ? "builtins.dict"
                       : node->kind == PICKLE_LIST ? "builtins.list"
                                                   : "builtins.tuple");
}

static void update_depth(evaluator *self, int64_t height) {
    if (self->depth + height > self->deepest)
        self->deepest = self->depth + height;
}

/* A record with one string besides its class. */
static tffi_value small_record(evaluator *self, tffi_value class, const char *key,
                               tffi_value text) {
    tffi_value record = records_new(self->job, class, 1);
    inspect_put(&record, tffi_string(key), text);
    charge(self, 1 + record.count);
    update_depth(self, 1);
    return record;
}

static tffi_value omit(evaluator *self, const pickle_node *node, const char *cause) {
    return small_record(self, class_of(self, node), RECORDS_OMITTED, tffi_string(cause));
}

static tffi_value make_record(evaluator *self, const pickle_node *node) {
    static const char *const names[PICKLE_PARTS] = {"args", "kwargs", "state", "elements", "items"};
    const pickle_call *call = node->call;
    tffi_value record = records_new(self->job, class_of(self, node), 1 + PICKLE_PARTS);
    if (call->callee->kind != PICKLE_GLOBAL)
        inspect_put(&record, tffi_string("function"), evaluate(self, call->callee));
    for (int i = 0; i < PICKLE_PARTS; i++)
        if (call->parts[i] && (i != PICKLE_ARGS || call->parts[i]->items.count > 0))
            inspect_put(&record, tffi_string(names[i]), evaluate(self, call->parts[i]));
    charge(self, 1 + inspect_count(record));
    update_depth(self, 0);
    return record;
}

static tffi_value evaluate_call(evaluator *self, const pickle_node *node) {
    if (is_script_object(node))
        return flatten_script_object(self, node->call);
    tffi_value value = restore(self, node->call);
    if (value.kind != TFFI_NONE)
        return records_with_plain_keys(self->job, value);
    value = pickle_restore_numpy(self->job, self->file, make_record(self, node));
    node->call->is_record = value.kind == TFFI_DICT;
    return value;
}

/* ---- Nodes --------------------------------------------------------------------------------- */

static tffi_value evaluate_by_kind(evaluator *self, const pickle_node *node) {
    switch (node->kind) {
    case PICKLE_LIST:
        return evaluate_items(self, tffi_list(NULL, 0), &node->items);
    case PICKLE_TUPLE:
        return evaluate_items(self, tffi_tuple(NULL, 0), &node->items);
    case PICKLE_DICT:
        return records_with_plain_keys(
            self->job, evaluate_items(self, tffi_span(TFFI_DICT, NULL, 0), &node->items));
    case PICKLE_CALL:
        return evaluate_call(self, node);
    case PICKLE_STORAGE:
        return evaluate_storage(self, node);
    default:
        if (node->value.kind == TFFI_STRING || node->value.kind == TFFI_BYTES) {
            self->free_text += node->value.count / TEXT_PER_VALUE;
            charge(self, node->value.count / TEXT_PER_VALUE);
        }
        return node->value;
    }
}

static void evaluate_first_time(evaluator *self, pickle_node *node) {
    int64_t cost_before = self->cost, deepest_before = self->deepest,
            tensors_before = self->tensors_met;
    node->progress = PICKLE_STARTED;
    charge(self, 1);
    self->deepest = self->depth++;
    node->value = evaluate_by_kind(self, node);
    self->depth--;
    node->progress = PICKLE_DONE;
    node->cost = node->value.kind == TFFI_TENSOR ? 1 : self->cost - cost_before;
    node->height = inspect_has_items(node->value) ? (int32_t)(self->deepest - self->depth) : 0;
    node->has_tensors = node->value.kind == TFFI_TENSOR || self->tensors_met > tensors_before;
    self->deepest = deepest_before;
}

/* An object never fails the load: one that can't be given whole is omitted. */
static tffi_value evaluate(evaluator *self, pickle_node *node) {
    bool is_call = node->kind == PICKLE_CALL, is_repeated = node->progress == PICKLE_DONE;
    if (node->kind == PICKLE_GLOBAL)
        return small_record(self, tffi_string("global"), "name", name_of(self, node));
    if (node->progress == PICKLE_STARTED)
        return omit(self, node, "cycle");
    if (is_call && !is_repeated && self->depth > MAX_NODE_DEPTH / 2)
        return omit(self, node, "depth");
    if (!is_repeated && self->depth == MAX_NODE_DEPTH)
        io_fail_as_too_deep(self->job);
    if (!is_repeated && !self->job->status)
        evaluate_first_time(self, node);
    if (self->job->status)
        return tffi_none();
    if (is_call && node->call->is_record) {
        if (self->depth + node->height > TFFI_MAX_NESTING)
            return omit(self, node, "depth");
        if (is_repeated && node->cost > SMALL_OBJECT &&
            (self->repeated_costs[node->has_tensors] += node->cost) > REPEATED_OBJECTS)
            return omit(self, node, "repeat");
    }
    charge(self, is_repeated ? node->cost : 0);
    update_depth(self, node->height);
    self->tensors_met += node->has_tensors;
    return node->value;
}

tffi_value pickle_evaluate(tffi_job *job, pickle_node *root, const io_source *file,
                           pickle_fetch fetch, void *data) {
    evaluator self = {job,
                      file,
                      fetch,
                      data,
                      .storage_numbers = io_lookup_new(job),
                      .allowance = io_allowance(file->size)};
    return job->status ? tffi_none() : job->api->copy(job, evaluate(&self, root));
}
