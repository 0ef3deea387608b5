/* Runs a pickle's stack machine, which here only builds a graph of nodes. */
#include "pickle.h"

enum { WINDOW_SIZE = 64 << 10, BLOCK_SIZE = 256, LONGEST_NAME = 1000, TO_MARK = -1 };

typedef struct machine {
    tffi_job *job;
    const io_source *source;
    int64_t start, position;
    int64_t reread;      /* bytes of names that came from the memo, which count toward its size */
    const uint8_t *next; /* the byte at `position`, and `available` in all */
    int64_t available;
    io_vector stack; /* of pointers to nodes; a null one is a mark */
    io_vector memo;
    int64_t push_count;
    pickle_node *spare; /* `spare_count` unused nodes */
    int64_t spare_count;
    pickle result;
} machine;

/* ---- Input and the stack ------------------------------------------------------------------- */

/* The next bytes, which last as long as the job. Null on failure. A pickle doesn't say how long it
 * is, so a file is read a window at a time. */
static const uint8_t *take(machine *m, uint64_t size) {
    int64_t left = m->source->size - m->position;
    if (size > (uint64_t)left)
        IO_CORRUPT(m->job, "cut short or corrupt: its pickle runs past the end");
    io_check_header_size(m->job, "pickle", (uint64_t)(m->position - m->start + m->reread) + size);
    if (!m->job->status && (int64_t)size > m->available) {
        m->available = left - (int64_t)size < WINDOW_SIZE ? left : (int64_t)size + WINDOW_SIZE;
        m->next = io_source_view(m->job, m->source, m->position, m->available);
    }
    if (m->job->status)
        return NULL;
    m->next += size;
    m->position += (int64_t)size;
    m->available -= (int64_t)size;
    return m->next - size;
}

/* A little-endian number of at most 8 bytes. */
static uint64_t take_number(machine *m, size_t size) {
    uint64_t number = 0;
    const uint8_t *bytes = take(m, size);
    if (bytes)
        memcpy(&number, bytes, size);
    return number;
}

static void malformed(machine *m, const char *cause) {
    IO_CORRUPT(m->job, "its pickle is corrupt at byte %ld: %s", m->position - m->start, cause);
}

static void append(machine *m, io_vector *nodes, pickle_node *node) {
    io_append(m->job, nodes, (const void *)&node, sizeof(pickle_node *));
}

static void push(machine *m, pickle_node *node) {
    if (++m->push_count > IO_MAX_VALUES)
        TFFI_FAIL(m->job, TFFI_ERROR_LIMIT, "its pickle is past the limit of %d values",
                  IO_MAX_VALUES);
    append(m, &m->stack, node);
}

/* Pushes a copy of a node, and returns it. Null on failure. */
static pickle_node *push_new(machine *m, pickle_node node) {
    if (m->spare_count == 0) {
        m->spare = m->job->api->allocate(m->job, BLOCK_SIZE, sizeof node);
        m->spare_count = BLOCK_SIZE;
    }
    if (m->job->status)
        return NULL;
    pickle_node *copy = &m->spare[--m->spare_count];
    *copy = node;
    push(m, copy);
    return copy;
}

static void push_value(machine *m, tffi_value value) {
    push_new(m, (pickle_node){.kind = PICKLE_VALUE, .value = value});
}

/* Null on failure. */
static pickle_node *top(machine *m) {
    pickle_node *node = m->stack.count ? pickle_item(&m->stack, m->stack.count - 1) : NULL;
    if (!node)
        malformed(m, "an instruction lacks its operand");
    return m->job->status ? NULL : node;
}

static pickle_node *pop(machine *m) {
    pickle_node *node = top(m);
    m->stack.count -= node != NULL;
    return node;
}

/* Pops `count` nodes, or those above the last mark and that mark. They last until the next push. */
static io_vector pop_many(machine *m, int64_t count) {
    int64_t end = m->stack.count, first = end;
    while (first > 0 && end - first != count && pickle_item(&m->stack, first - 1))
        first--;
    if (count == TO_MARK ? first == 0 : end - first != count) {
        malformed(m, "an instruction lacks its operands");
        return (io_vector){0};
    }
    m->stack.count = first - (count == TO_MARK);
    return (io_vector){end ? (pickle_node **)m->stack.items + first : NULL, end - first, 0};
}

static void extend(machine *m, io_vector *nodes, io_vector more) {
    for (int64_t i = 0; i < more.count; i++)
        append(m, nodes, pickle_item(&more, i));
}

/* ---- Numbers and text ---------------------------------------------------------------------- */

static void run_none(machine *m, int64_t unused) {
    (void)unused;
    push_value(m, tffi_none());
}

static void run_bool(machine *m, int64_t truth) { push_value(m, tffi_bool(truth != 0)); }
static void run_unsigned(machine *m, int64_t number) { push_value(m, tffi_int(number)); }
static void run_signed(machine *m, int64_t bits) { push_value(m, tffi_int((int32_t)bits)); }

/* A float is the one big-endian thing in a pickle. */
static void run_float(machine *m, int64_t bits) {
    push_value(m, tffi_tagged(TFFI_FLOAT, (int64_t)__builtin_bswap64((uint64_t)bits)));
}

/* Two's complement, in as few bytes as it takes. */
static void run_long(machine *m, int64_t size) {
    const uint8_t *bytes = take(m, (uint64_t)size);
    if (!bytes)
        return;
    int64_t number = size && bytes[size - 1] >= 0x80 ? -1 : 0;
    memcpy(&number, bytes, size < 8 ? (size_t)size : 8);
    if (size <= 8 || (size == 9 && bytes[8] == (number < 0 ? 0xff : 0)))
        push_value(m, tffi_int(number));
    else if (size == 9 && bytes[8] == 0)
        push_value(m, tffi_tagged(TFFI_UINT, number));
    else
        push_new(m, (pickle_node){.kind = PICKLE_HUGE_INT});
}

static void run_bytes(machine *m, int64_t size) {
    push_value(m, tffi_span(TFFI_BYTES, take(m, (uint64_t)size), size));
}

/* Like torch.load, this takes the strings of Python 2 for UTF-8. */
static void run_string(machine *m, int64_t size) {
    tffi_value string = tffi_span(TFFI_STRING, take(m, (uint64_t)size), size);
    if (string.text && !io_is_utf8(string))
        malformed(m, "a string is not UTF-8");
    push_value(m, string);
}

/* ---- Containers ---------------------------------------------------------------------------- */

static void run_mark(machine *m, int64_t unused) {
    (void)unused;
    push(m, NULL);
}

static void run_empty(machine *m, int64_t kind) {
    push_new(m, (pickle_node){.kind = (pickle_kind)kind});
}

static void gather(machine *m, pickle_kind kind, int64_t count) {
    pickle_node node = {.kind = kind};
    extend(m, &node.items, pop_many(m, count));
    push_new(m, node);
}

static void run_tuple(machine *m, int64_t count) { gather(m, PICKLE_TUPLE, count); }
static void run_frozen_set(machine *m, int64_t count) { gather(m, PICKLE_LIST, count); }

static void run_append(machine *m, int64_t count) {
    io_vector items = pop_many(m, count);
    pickle_node *list = top(m);
    if (list && list->kind == PICKLE_LIST)
        extend(m, &list->items, items);
    else
        malformed(m, "items are appended to what is not a list");
}

static void run_set_items(machine *m, int64_t count) {
    io_vector items = pop_many(m, count);
    pickle_node *dict = top(m);
    if (dict && (dict->kind == PICKLE_DICT || dict->kind == PICKLE_CALL) && items.count % 2 == 0)
        extend(m, &dict->items, items);
    else
        malformed(m, "items are set in what is not a dict, or a key has no value");
}

/* ---- The memo ------------------------------------------------------------------------------ */

/* Picklers number their entries in order, so an index is less than the count of values. */
static void run_put(machine *m, int64_t index) {
    pickle_node *node = top(m);
    if (index > m->push_count)
        malformed(m, "a memo index is out of order");
    while (!m->job->status && m->memo.count <= index)
        append(m, &m->memo, NULL);
    if (!m->job->status)
        ((pickle_node **)m->memo.items)[index] = node;
}

static void run_memoize(machine *m, int64_t unused) {
    (void)unused;
    run_put(m, m->memo.count);
}

static void run_get(machine *m, int64_t index) {
    pickle_node *node = index < m->memo.count ? pickle_item(&m->memo, index) : NULL;
    if (!node)
        malformed(m, "it refers to a value that it never stored");
    push(m, node);
}

/* ---- Globals and calls --------------------------------------------------------------------- */

static void push_global(machine *m, tffi_value module, tffi_value member) {
    if (module.kind != TFFI_STRING || member.kind != TFFI_STRING || module.count > LONGEST_NAME ||
        member.count > LONGEST_NAME || !io_is_utf8(module) || !io_is_utf8(member)) {
        malformed(m, "a global's name is invalid");
        return;
    }
    if (inspect_is_text(module, "__builtin__")) /* protocol 2 spells it as Python 2 did */
        module = tffi_string("builtins");
    tffi_value name = m->job->api->format(m->job, "%.*s.%.*s", (int)module.count, module.text,
                                          (int)member.count, member.text);
    if (m->job->status)
        return;
    const pickle_global *global = pickle_find_global(name.text);
    int32_t dtype = global ? -1 : pickle_find_dtype(name.text);
    if (global)
        push_new(m, (pickle_node){.kind = PICKLE_GLOBAL, .value = name, .global = global});
    else if (dtype >= 0)
        push_value(m, tffi_dtype(dtype));
    else if (text_starts(name.text, "__torch__."))
        push_new(m, (pickle_node){.kind = PICKLE_SCRIPT_CLASS, .value = name});
    else
        IO_CORRUPT(m->job, "it needs %s, and only tensors and plain data can be loaded", name.text);
}

static tffi_value take_line(machine *m, char line[LONGEST_NAME]) {
    for (int64_t length = 0; length < LONGEST_NAME && !m->job->status; length++)
        if ((line[length] = (char)take_number(m, 1)) == '\n')
            return tffi_span(TFFI_STRING, line, length);
    return tffi_none();
}

static void run_global(machine *m, int64_t unused) {
    (void)unused;
    char lines[2][LONGEST_NAME];
    tffi_value module = take_line(m, lines[0]);
    push_global(m, module, take_line(m, lines[1]));
}

static void run_stack_global(machine *m, int64_t unused) {
    (void)unused;
    const pickle_node *member = pop(m), *module = pop(m);
    if (!member || !module)
        return;
    push_global(m, module->value, member->value);
    m->reread += m->job->status ? 0 : module->value.count + member->value.count;
}

static void run_call(machine *m, int64_t unused) {
    (void)unused;
    pickle_node *arguments = pop(m), *callee = pop(m);
    if (arguments && arguments->kind != PICKLE_TUPLE)
        malformed(m, "a call's arguments are not a tuple");
    push_new(m, (pickle_node){.kind = PICKLE_CALL, .callee = callee, .operand = arguments});
}

static void run_build(machine *m, int64_t unused) {
    (void)unused;
    pickle_node *state = pop(m), *object = top(m);
    if (object && object->kind == PICKLE_CALL)
        object->state = state;
    else
        malformed(m, "state is given to what is not an object");
}

static void run_persistent_id(machine *m, int64_t unused) {
    (void)unused;
    pickle_node node = {.kind = PICKLE_STORAGE, .operand = pop(m)};
    append(m, &m->result.storages, push_new(m, node));
}

/* ---- The machine --------------------------------------------------------------------------- */

static void run_protocol(machine *m, int64_t protocol) {
    if (protocol < 2 || protocol > 5)
        IO_CORRUPT(m->job, "its pickle has protocol %ld, and only 2 to 5 are read", protocol);
}

/* Frames only tell a reader how much to buffer. */
static void run_frame(machine *m, int64_t size) { (void)m, (void)size; }

static void run_stop(machine *m, int64_t unused) {
    (void)unused;
    m->result.root = pop(m);
    m->result.end = m->position;
}

/* An instruction's operand is the number in the `width` bytes after it, or else a constant. */
static const struct instruction {
    void (*run)(machine *m, int64_t operand);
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
    [OP_SHORT_BINSTRING] = {run_string, .width = 1},
    [OP_BINSTRING] = {run_string, .width = 4},
    [OP_SHORT_BINUNICODE] = {run_string, .width = 1},
    [OP_BINUNICODE] = {run_string, .width = 4},
    [OP_BINUNICODE8] = {run_string, .width = 8},
    [OP_MARK] = {.run = run_mark},
    [OP_EMPTY_LIST] = {run_empty, .constant = PICKLE_LIST},
    [OP_EMPTY_SET] = {run_empty, .constant = PICKLE_LIST},
    [OP_EMPTY_DICT] = {run_empty, .constant = PICKLE_DICT},
    [OP_EMPTY_TUPLE] = {run_empty, .constant = PICKLE_TUPLE},
    [OP_TUPLE1] = {run_tuple, .constant = 1},
    [OP_TUPLE2] = {run_tuple, .constant = 2},
    [OP_TUPLE3] = {run_tuple, .constant = 3},
    [OP_TUPLE] = {run_tuple, .constant = TO_MARK},
    [OP_FROZENSET] = {run_frozen_set, .constant = TO_MARK},
    [OP_APPEND] = {run_append, .constant = 1},
    [OP_APPENDS] = {run_append, .constant = TO_MARK},
    [OP_ADDITEMS] = {run_append, .constant = TO_MARK},
    [OP_SETITEM] = {run_set_items, .constant = 2},
    [OP_SETITEMS] = {run_set_items, .constant = TO_MARK},
    [OP_BINPUT] = {run_put, .width = 1},
    [OP_LONG_BINPUT] = {run_put, .width = 4},
    [OP_MEMOIZE] = {.run = run_memoize},
    [OP_BINGET] = {run_get, .width = 1},
    [OP_LONG_BINGET] = {run_get, .width = 4},
    [OP_GLOBAL] = {.run = run_global},
    [OP_STACK_GLOBAL] = {.run = run_stack_global},
    [OP_REDUCE] = {.run = run_call},
    [OP_NEWOBJ] = {.run = run_call},
    [OP_BUILD] = {.run = run_build},
    [OP_BINPERSID] = {.run = run_persistent_id},
};

pickle pickle_parse(tffi_job *job, const io_source *source, int64_t offset) {
    machine m = {.job = job, .source = source, .start = offset, .position = offset};
    while (!job->status && !m.result.root) {
        const struct instruction *next = &instructions[take_number(&m, 1)];
        int64_t operand = next->width ? (int64_t)take_number(&m, next->width) : next->constant;
        if (!next->run)
            malformed(&m, "an instruction is unknown, or belongs to a value that holds itself");
        else if (!job->status)
            next->run(&m, operand);
    }
    return m.result;
}
