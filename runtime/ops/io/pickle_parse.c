/* Runs a pickle's instructions. Those for numbers, text, containers and the memo are here. */
#include "pickle_machine.h"

/* ---- Numbers and text ---------------------------------------------------------------------- */

static void run_none(machine *machine, int64_t unused) {
    (void)unused;
    machine_push_value(machine, tffi_none());
}

static void run_bool(machine *machine, int64_t truth) {
    machine_push_value(machine, tffi_bool(truth != 0));
}
static void run_unsigned(machine *machine, int64_t number) {
    machine_push_value(machine, tffi_int(number));
}
static void run_signed(machine *machine, int64_t bits) {
    machine_push_value(machine, tffi_int((int32_t)bits));
}

/* A float is the one big-endian thing in a pickle. */
static void run_float(machine *machine, int64_t bits) {
    machine_push_value(machine,
                       tffi_tagged(TFFI_FLOAT, (int64_t)__builtin_bswap64((uint64_t)bits)));
}

/* Two's complement, in as few bytes as it takes. */
static void run_long(machine *machine, int64_t size) {
    const uint8_t *bytes = machine_take(machine, (uint64_t)size);
    if (!bytes)
        return;
    int64_t number = size && bytes[size - 1] >= 0x80 ? -1 : 0;
    memcpy(&number, bytes, size < 8 ? (size_t)size : 8);
    if (size <= 8 || (size == 9 && bytes[8] == (number < 0 ? 0xff : 0)))
        machine_push_value(machine, tffi_int(number));
    else if (size == 9 && bytes[8] == 0)
        machine_push_value(machine, tffi_tagged(TFFI_UINT, number));
    else
        machine_push_huge_int(machine, pickle_format_int(machine->job, bytes, size));
}

static void run_bytes(machine *machine, int64_t size) {
    machine_push_value(machine, tffi_span(TFFI_BYTES, machine_take(machine, (uint64_t)size), size));
}

/* None stands for text that is invalid. */
static void push_decoded(machine *machine, tffi_value value) {
    if (value.kind == TFFI_NONE)
        machine_fail(machine, "a string is not UTF-8, or the text of a number is invalid");
    machine_push_value(machine, value);
}

static void run_unicode(machine *machine, int64_t size) {
    tffi_value string = tffi_span(TFFI_STRING, machine_take(machine, (uint64_t)size), size);
    push_decoded(machine, pickle_check_unicode(machine->job, string));
}

/* A string of Python 2 is text or bytes. */
static void push_old_string(machine *machine, tffi_value string) {
    if (string.text && !io_is_utf8(string))
        string.kind = TFFI_BYTES;
    push_decoded(machine, string);
}

static void run_old_string(machine *machine, int64_t size) {
    push_old_string(machine, tffi_span(TFFI_STRING, machine_take(machine, (uint64_t)size), size));
}

/* ---- The same in protocol 0, where each takes a line ---------------------------------------- */

static void run_int_line(machine *machine, int64_t is_long) {
    tffi_value line = machine_take_line(machine);
    line.count -= is_long && line.count > 0 && line.text[line.count - 1] == 'L';
    tffi_value number = pickle_read_int(line);
    if (!is_long && (inspect_is_text(line, "00") || inspect_is_text(line, "01")))
        number.kind = TFFI_BOOL;
    if (number.kind == TFFI_STRING)
        machine_push_huge_int(machine, number);
    else
        push_decoded(machine, number);
}

static void run_float_line(machine *machine, int64_t unused) {
    (void)unused;
    push_decoded(machine, pickle_read_float(machine->job, machine_take_line(machine)));
}

static void run_unicode_line(machine *machine, int64_t unused) {
    (void)unused;
    tffi_value string = pickle_unescape(machine->job, machine_take_line(machine), true);
    push_decoded(machine, pickle_check_unicode(machine->job, string));
}

static void run_quoted_line(machine *machine, int64_t unused) {
    (void)unused;
    tffi_value line = machine_take_line(machine);
    if (line.count < 2)
        machine_fail(machine, "a string has no quotes");
    else
        push_old_string(
            machine, pickle_unescape(machine->job,
                                     tffi_span(TFFI_STRING, line.text + 1, line.count - 2), false));
}

/* ---- Containers ---------------------------------------------------------------------------- */

static void run_mark(machine *machine, int64_t unused) {
    (void)unused;
    machine_push(machine, NULL);
}

static void run_empty(machine *machine, int64_t kind) {
    machine_push_new(machine, (pickle_node){.kind = (pickle_kind)kind});
}

static void run_tuple(machine *machine, int64_t count) {
    machine_push_container(machine, PICKLE_TUPLE, machine_pop_many(machine, count));
}

static io_vector pop_items(machine *machine, pickle_kind kind, int64_t count) {
    io_vector items = machine_pop_many(machine, count);
    if (kind == PICKLE_DICT && items.count % 2)
        machine_fail(machine, "a key has no value");
    return items;
}

static void run_container(machine *machine, int64_t kind) {
    machine_push_container(machine, (pickle_kind)kind,
                           pop_items(machine, (pickle_kind)kind, MACHINE_TO_MARK));
}

/* Adds to a list or dict, or to the part of an object that holds such items. */
static void add_items(machine *machine, pickle_kind kind, int64_t count) {
    io_vector items = pop_items(machine, kind, count);
    pickle_node *target = machine_top(machine);
    if (target && target->kind == PICKLE_CALL) {
        pickle_node **part =
            &target->call->parts[kind == PICKLE_DICT ? PICKLE_ITEMS : PICKLE_ELEMENTS];
        if (!*part) {
            machine_push_container(machine, kind, items);
            *part = machine_pop(machine);
            return;
        }
        target = *part;
    }
    if (!target || target->kind != kind)
        machine_fail(machine, "items are added to what can't hold them");
    for (int64_t i = 0; target && i < items.count; i++)
        machine_append(machine, &target->items, pickle_item(&items, i));
}

static void run_append(machine *machine, int64_t count) { add_items(machine, PICKLE_LIST, count); }
static void run_set_items(machine *machine, int64_t count) {
    add_items(machine, PICKLE_DICT, count);
}

/* A lone pop may take a mark too. */
static void run_pop(machine *machine, int64_t count) {
    if (count == 1 && machine->stack.count > 0)
        machine->stack.count--;
    else
        machine_pop_many(machine, count);
}

static void run_duplicate(machine *machine, int64_t unused) {
    (void)unused;
    machine_push(machine, machine_top(machine));
}

/* ---- The memo ------------------------------------------------------------------------------ */

/* Picklers number their entries in order, so an index is less than the count of values. */
static void run_put(machine *machine, int64_t index) {
    pickle_node *node = machine_top(machine);
    if (index < 0 || index > machine->push_count)
        machine_fail(machine, "a memo index is out of order");
    while (!machine->job->status && machine->memo.count <= index)
        machine_append(machine, &machine->memo, NULL);
    if (!machine->job->status)
        ((pickle_node **)machine->memo.items)[index] = node;
}

static void run_memoize(machine *machine, int64_t unused) {
    (void)unused;
    run_put(machine, machine->memo.count);
}

static void run_get(machine *machine, int64_t index) {
    pickle_node *node =
        index >= 0 && index < machine->memo.count ? pickle_item(&machine->memo, index) : NULL;
    if (!node)
        machine_fail(machine, "it refers to a value that it never stored");
    machine_push(machine, node);
}

static int64_t take_index_line(machine *machine) {
    tffi_value index = pickle_read_int(machine_take_line(machine));
    return index.kind == TFFI_INT ? index.integer : -1;
}

static void run_put_line(machine *machine, int64_t unused) {
    (void)unused;
    run_put(machine, take_index_line(machine));
}

static void run_get_line(machine *machine, int64_t unused) {
    (void)unused;
    run_get(machine, take_index_line(machine));
}

/* ---- The machine --------------------------------------------------------------------------- */

static void run_protocol(machine *machine, int64_t protocol) {
    if (protocol > 5)
        IO_CORRUPT(machine->job, "its pickle has protocol %ld, and only 0 to 5 are read", protocol);
}

/* Frames only tell a reader how much to buffer. */
static void run_frame(machine *machine, int64_t size) { (void)machine, (void)size; }

static void run_stop(machine *machine, int64_t unused) {
    (void)unused;
    machine->result.root = machine_pop(machine);
    machine->result.end = machine->position;
}

/* An instruction's operand is the number in the `width` bytes after it, or else a constant. */
static const struct instruction {
    void (*run)(machine *machine, int64_t operand);
    int width, constant;
} instructions[256] = {
    [OP_PROTO] = {run_protocol, .width = 1},
    [OP_FRAME] = {run_frame, .width = 8},
    [OP_STOP] = {.run = run_stop},
    [OP_NONE] = {.run = run_none},
    [OP_NEWFALSE] = {run_bool, .constant = 0},
    [OP_NEWTRUE] = {run_bool, .constant = 1},
    [OP_BININT1] = {run_unsigned, .width = 1},
    [OP_BININT2] = {run_unsigned, .width = 2},
    [OP_BININT] = {run_signed, .width = 4},
    [OP_LONG1] = {run_long, .width = 1},
    [OP_LONG4] = {run_long, .width = 4},
    [OP_BINFLOAT] = {run_float, .width = 8},
    [OP_SHORT_BINBYTES] = {run_bytes, .width = 1},
    [OP_BINBYTES] = {run_bytes, .width = 4},
    [OP_BINBYTES8] = {run_bytes, .width = 8},
    [OP_BYTEARRAY8] = {run_bytes, .width = 8},
    [OP_SHORT_BINSTRING] = {run_old_string, .width = 1},
    [OP_BINSTRING] = {run_old_string, .width = 4},
    [OP_SHORT_BINUNICODE] = {run_unicode, .width = 1},
    [OP_BINUNICODE] = {run_unicode, .width = 4},
    [OP_BINUNICODE8] = {run_unicode, .width = 8},
    [OP_INT] = {run_int_line, .constant = false},
    [OP_LONG] = {run_int_line, .constant = true},
    [OP_FLOAT] = {.run = run_float_line},
    [OP_UNICODE] = {.run = run_unicode_line},
    [OP_STRING] = {.run = run_quoted_line},
    [OP_POP] = {run_pop, .constant = 1},
    [OP_POP_MARK] = {run_pop, .constant = MACHINE_TO_MARK},
    [OP_DUP] = {.run = run_duplicate},
    [OP_MARK] = {.run = run_mark},
    [OP_EMPTY_LIST] = {run_empty, .constant = PICKLE_LIST},
    [OP_EMPTY_SET] = {run_empty, .constant = PICKLE_LIST},
    [OP_EMPTY_DICT] = {run_empty, .constant = PICKLE_DICT},
    [OP_EMPTY_TUPLE] = {run_empty, .constant = PICKLE_TUPLE},
    [OP_TUPLE1] = {run_tuple, .constant = 1},
    [OP_TUPLE2] = {run_tuple, .constant = 2},
    [OP_TUPLE3] = {run_tuple, .constant = 3},
    [OP_TUPLE] = {run_tuple, .constant = MACHINE_TO_MARK},
    [OP_FROZENSET] = {run_container, .constant = PICKLE_LIST},
    [OP_LIST] = {run_container, .constant = PICKLE_LIST},
    [OP_DICT] = {run_container, .constant = PICKLE_DICT},
    [OP_APPEND] = {run_append, .constant = 1},
    [OP_APPENDS] = {run_append, .constant = MACHINE_TO_MARK},
    [OP_ADDITEMS] = {run_append, .constant = MACHINE_TO_MARK},
    [OP_SETITEM] = {run_set_items, .constant = 2},
    [OP_SETITEMS] = {run_set_items, .constant = MACHINE_TO_MARK},
    [OP_BINPUT] = {run_put, .width = 1},
    [OP_LONG_BINPUT] = {run_put, .width = 4},
    [OP_MEMOIZE] = {.run = run_memoize},
    [OP_BINGET] = {run_get, .width = 1},
    [OP_LONG_BINGET] = {run_get, .width = 4},
    [OP_PUT] = {.run = run_put_line},
    [OP_GET] = {.run = run_get_line},
    [OP_GLOBAL] = {.run = machine_run_global},
    [OP_STACK_GLOBAL] = {.run = machine_run_stack_global},
    [OP_EXT1] = {machine_run_extension, .width = 1},
    [OP_EXT2] = {machine_run_extension, .width = 2},
    [OP_EXT4] = {machine_run_extension, .width = 4},
    [OP_REDUCE] = {machine_run_call, .constant = false},
    [OP_NEWOBJ] = {machine_run_call, .constant = false},
    [OP_NEWOBJ_EX] = {machine_run_call, .constant = true},
    [OP_INST] = {machine_run_instance, .constant = true},
    [OP_OBJ] = {machine_run_instance, .constant = false},
    [OP_BUILD] = {.run = machine_run_build},
    [OP_BINPERSID] = {.run = machine_run_persistent_id},
    [OP_PERSID] = {.run = machine_run_persistent_text},
};

pickle pickle_parse(tffi_job *job, const io_source *source, int64_t offset) {
    machine machine = {.job = job, .source = source, .start = offset, .position = offset};
    while (!job->status && !machine.result.root) {
        const struct instruction *next = &instructions[machine_take_number(&machine, 1)];
        int64_t operand =
            next->width ? (int64_t)machine_take_number(&machine, next->width) : next->constant;
        if (!next->run)
            machine_fail(&machine, "an instruction is unknown");
        else if (!job->status)
            next->run(&machine, operand);
    }
    return machine.result;
}
