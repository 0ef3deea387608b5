/* The instructions that name a global, call one, or refer to a storage. The ways in which the
 * protocols make an object all become one kind of node. */
#include <stdio.h>
#include <stdlib.h>

#include "pickle_machine.h"

/* ---- Globals ------------------------------------------------------------------------------- */

static void push_global(machine *machine, tffi_value module, tffi_value member) {
    tffi_value name = pickle_join_name(machine->job, module, member);
    if (name.kind == TFFI_NONE)
        machine_fail(machine, "a global's name is invalid");
    if (machine->job->status)
        return;
    int32_t dtype = pickle_find_dtype(name.text);
    machine->has_arrays |= inspect_starts_with(name.text, "numpy.");
    if (dtype >= 0)
        machine_push_value(machine, tffi_dtype(dtype));
    else
        machine_push_new(machine, (pickle_node){.kind = PICKLE_GLOBAL,
                                                .value = name,
                                                .global = pickle_find_global(name.text)});
}

void machine_run_global(machine *machine, int64_t unused) {
    (void)unused;
    tffi_value module = machine_take_line(machine);
    push_global(machine, module, machine_take_line(machine));
}

static void push_member(machine *machine, const pickle_node *owner, const pickle_node *member) {
    push_global(machine, owner->value, member->value);
    machine->correction += machine->job->status ? 0 : owner->value.count + member->value.count;
}

void machine_run_stack_global(machine *machine, int64_t unused) {
    (void)unused;
    const pickle_node *member = machine_pop(machine), *module = machine_pop(machine);
    if (member && module)
        push_member(machine, module, member);
}

/* Only the program that wrote the file knows which global has this code. */
void machine_run_extension(machine *machine, int64_t code) {
    push_global(machine, tffi_string("copyreg"),
                machine->job->api->format(machine->job, "extension_%ld", code));
}

/* ---- Calls --------------------------------------------------------------------------------- */

static void push_call(machine *machine, pickle_node *callee, pickle_node *args,
                      pickle_node *keywords) {
    pickle_call *call = machine->job->api->allocate(machine->job, 1, sizeof *call);
    if (call)
        *call = (pickle_call){callee, {[PICKLE_ARGS] = args, [PICKLE_KEYWORDS] = keywords}};
    machine_push_new(machine, (pickle_node){.kind = PICKLE_CALL, .call = call});
}

/* Calls the first of some nodes with those from `first` on. */
static void push_call_of_first(machine *machine, io_vector nodes, int64_t first) {
    pickle_node *callee = pickle_item(&nodes, 0);
    machine_push_container(
        machine, PICKLE_TUPLE,
        (io_vector){(pickle_node **)nodes.items + first, nodes.count - first, 0});
    push_call(machine, callee, machine_pop(machine), NULL);
}

static bool is_named(const pickle_node *node, const char *name) {
    return node->kind == PICKLE_GLOBAL && inspect_is_text(node->value, name);
}

static bool is_plain(const pickle_node *node, uint32_t kind) {
    return node->kind == PICKLE_VALUE && node->value.kind == kind;
}

/* The older protocols reach a class through helpers, whose names would hide its own. */
void machine_run_call(machine *machine, int64_t has_keywords) {
    pickle_node *keywords = has_keywords ? machine_pop(machine) : NULL;
    pickle_node *args = machine_pop(machine), *callee = machine_pop(machine);
    if (!args || !callee || args->kind != PICKLE_TUPLE) {
        machine_fail(machine, "a call's arguments are not a tuple");
        return;
    }
    io_vector items = args->items;
    if (is_named(callee, "copyreg._reconstructor") && items.count == 3) /* (class, base, value) */
        push_call_of_first(machine, items, 2 + is_plain(pickle_item(&items, 2), TFFI_NONE));
    else if (is_named(callee, "builtins.getattr") && items.count == 2 &&
             pickle_item(&items, 0)->kind == PICKLE_GLOBAL &&
             is_plain(pickle_item(&items, 1), TFFI_STRING))
        push_member(machine, pickle_item(&items, 0), pickle_item(&items, 1));
    else
        push_call(machine, callee, args, keywords);
}

/* Python 2's old classes. The class is named in the instruction, or comes before the arguments. */
void machine_run_instance(machine *machine, int64_t names_class) {
    io_vector nodes = machine_pop_many(machine, MACHINE_TO_MARK);
    if (names_class) {
        machine_push_container(machine, PICKLE_TUPLE, nodes);
        pickle_node *args = machine_pop(machine);
        machine_run_global(machine, 0);
        push_call(machine, machine_pop(machine), args, NULL);
    } else if (nodes.count > 0) {
        push_call_of_first(machine, nodes, 1);
    } else {
        machine_fail(machine, "an object has no class");
    }
}

void machine_run_build(machine *machine, int64_t unused) {
    (void)unused;
    pickle_node *state = machine_pop(machine), *object = machine_top(machine);
    if (object && object->kind == PICKLE_CALL)
        object->call->parts[PICKLE_STATE] = state;
    else
        machine_fail(machine, "state is given to what is not an object");
}

void machine_push_huge_int(machine *machine, tffi_value digits) {
    bool hexadecimal = !machine->job->status && memchr(digits.text, 'x', (size_t)digits.count);
    push_global(machine, tffi_string("builtins"), tffi_string("int"));
    machine_push_value(machine, digits);
    if (hexadecimal)
        machine_push_value(machine, tffi_int(16));
    machine_push_container(machine, PICKLE_TUPLE, machine_pop_many(machine, 1 + hexadecimal));
    machine_run_call(machine, false);
}

/* ---- Storages ------------------------------------------------------------------------------ */

/* The older format also gives ids to the classes of modules: ("module", class, file, source). */
void machine_run_persistent_id(machine *machine, int64_t unused) {
    (void)unused;
    pickle_node *id = machine_pop(machine);
    if (id && id->kind == PICKLE_TUPLE && id->items.count > 1 &&
        inspect_is_text(pickle_item(&id->items, 0)->value, "module"))
        machine_push(machine, pickle_item(&id->items, 1));
    else
        machine_append(machine, &machine->result.storages,
                       machine_push_new(machine, (pickle_node){.kind = PICKLE_STORAGE, .id = id}));
}

static void push_text(machine *machine, const char *text) {
    machine_push_value(machine, machine->job->api->format(machine->job, "%s", text));
}

/* Protocol 0 has an id only as Python prints it. */
void machine_run_persistent_text(machine *machine, int64_t unused) {
    (void)unused;
    enum { CLASS_FIELDS = 2, STORAGE_FIELDS = 5 };
    char tag[8], class[256], key[256], device[256], count[32];
    tffi_value line = machine->job->api->copy(machine->job, machine_take_line(machine));
    int matched = machine->job->status
                      ? 0
                      : sscanf(line.text,
                               "('%7[a-z]', <class '%255[^']'>, '%255[^']', '%255[^']', "
                               "%31[0-9]",
                               tag, class, key, device, count);
    const char *dot = matched >= CLASS_FIELDS ? strrchr(class, '.') : NULL;
    if (!dot) {
        machine_fail(machine, "a storage's id is invalid");
        return;
    }
    push_text(machine, tag);
    push_global(machine, tffi_span(TFFI_STRING, class, dot - class), tffi_string(dot + 1));
    if (matched == STORAGE_FIELDS) {
        push_text(machine, key);
        push_text(machine, device);
        machine_push_value(machine, tffi_tagged(TFFI_INT, strtol(count, NULL, 10)));
    }
    machine_push_container(
        machine, PICKLE_TUPLE,
        machine_pop_many(machine, matched == STORAGE_FIELDS ? matched : CLASS_FIELDS));
    machine_run_persistent_id(machine, 0);
}
