/* The input and the stack of a pickle's machine. */
#include "pickle_machine.h"

enum { WINDOW_SIZE = 64 << 10, BLOCK_SIZE = 256 };

void machine_fail(machine *m, const char *cause) {
    IO_CORRUPT(m->job, "its pickle is corrupt at byte %ld: %s", m->position - m->start, cause);
}

/* ---- Input --------------------------------------------------------------------------------- */

/* A pickle doesn't say how long it is, so a file is read a window at a time. */
static void read_past(machine *m, int64_t size) {
    int64_t left = m->source->size - m->position;
    m->available = left - size < WINDOW_SIZE ? left : size + WINDOW_SIZE;
    m->next = io_source_view(m->job, m->source, m->position, m->available);
}

static void check_size(machine *m, uint64_t more) {
    io_check_header_size(m->job, "pickle",
                         (uint64_t)(m->position - m->start + m->correction) + more);
}

const uint8_t *machine_take(machine *m, uint64_t size) {
    if (size > (uint64_t)(m->source->size - m->position))
        IO_CORRUPT(m->job, "cut short or corrupt: its pickle runs past the end");
    else if (m->has_arrays && size > PICKLE_LONGEST_NAME)
        m->correction -= (int64_t)size;
    check_size(m, size);
    if (!m->job->status && (int64_t)size > m->available)
        read_past(m, (int64_t)size);
    if (m->job->status)
        return NULL;
    m->next += size;
    m->position += (int64_t)size;
    m->available -= (int64_t)size;
    return m->next - size;
}

uint64_t machine_take_number(machine *m, size_t size) {
    uint64_t number = 0;
    const uint8_t *bytes = machine_take(m, size);
    if (bytes)
        memcpy(&number, bytes, size);
    return number;
}

tffi_value machine_take_line(machine *m) {
    int64_t left = m->source->size - m->position;
    const uint8_t *end = NULL;
    while (!m->job->status && !(end = memchr(m->next, '\n', (size_t)m->available)) &&
           m->available < left) {
        check_size(m, m->has_arrays ? 0 : (uint64_t)m->available);
        read_past(m, 2 * m->available);
    }
    int64_t length = end ? end - m->next : left;
    const uint8_t *line = machine_take(m, (uint64_t)length + 1);
    return line ? tffi_span(TFFI_STRING, line, length) : tffi_string("");
}

/* ---- The stack ----------------------------------------------------------------------------- */

void machine_append(machine *m, io_vector *nodes, pickle_node *node) {
    io_append(m->job, nodes, (const void *)&node, sizeof(pickle_node *));
}

void machine_push(machine *m, pickle_node *node) {
    if (++m->push_count > IO_MAX_VALUES)
        TFFI_FAIL(m->job, TFFI_ERROR_LIMIT, "its pickle is past the limit of %d values",
                  IO_MAX_VALUES);
    machine_append(m, &m->stack, node);
}

pickle_node *machine_push_new(machine *m, pickle_node node) {
    if (m->spare_count == 0) {
        m->spare = m->job->api->allocate(m->job, BLOCK_SIZE, sizeof node);
        m->spare_count = BLOCK_SIZE;
    }
    if (m->job->status)
        return NULL;
    pickle_node *copy = &m->spare[--m->spare_count];
    *copy = node;
    machine_push(m, copy);
    return copy;
}

void machine_push_value(machine *m, tffi_value value) {
    machine_push_new(m, (pickle_node){.kind = PICKLE_VALUE, .value = value});
}

pickle_node *machine_top(machine *m) {
    pickle_node *node = m->stack.count ? pickle_item(&m->stack, m->stack.count - 1) : NULL;
    if (!node)
        machine_fail(m, "an instruction lacks its operand");
    return m->job->status ? NULL : node;
}

pickle_node *machine_pop(machine *m) {
    pickle_node *node = machine_top(m);
    m->stack.count -= node != NULL;
    return node;
}

io_vector machine_pop_many(machine *m, int64_t count) {
    int64_t end = m->stack.count, first = end;
    while (first > 0 && end - first != count && pickle_item(&m->stack, first - 1))
        first--;
    if (count == MACHINE_TO_MARK ? first == 0 : end - first != count) {
        machine_fail(m, "an instruction lacks its operands");
        return (io_vector){0};
    }
    m->stack.count = first - (count == MACHINE_TO_MARK);
    return (io_vector){end ? (pickle_node **)m->stack.items + first : NULL, end - first, 0};
}

void machine_push_container(machine *m, pickle_kind kind, io_vector items) {
    pickle_node node = {.kind = kind};
    for (int64_t i = 0; i < items.count; i++)
        machine_append(m, &node.items, pickle_item(&items, i));
    machine_push_new(m, node);
}
