/* The input and the stack of a pickle's machine. */
#include "pickle_machine.h"

enum { WINDOW_SIZE = 64 << 10, BLOCK_SIZE = 256 };

void machine_fail(machine *machine, const char *cause) {
    IO_CORRUPT(machine->job, "its pickle is corrupt at byte %ld: %s",
               machine->position - machine->start, cause);
}

/* ---- Input --------------------------------------------------------------------------------- */

/* A pickle doesn't say how long it is, so a file is read a window at a time. */
static void read_past(machine *machine, int64_t size) {
    int64_t left = machine->source->size - machine->position;
    machine->available = left - size < WINDOW_SIZE ? left : size + WINDOW_SIZE;
    machine->next =
        io_source_view(machine->job, machine->source, machine->position, machine->available);
}

static void check_size(machine *machine, uint64_t more) {
    io_check_header_size(machine->job, "pickle",
                         (uint64_t)(machine->position - machine->start + machine->correction) +
                             more);
}

const uint8_t *machine_take(machine *machine, uint64_t size) {
    if (size > (uint64_t)(machine->source->size - machine->position))
        IO_CORRUPT(machine->job, "cut short or corrupt: its pickle runs past the end");
    else if (machine->has_arrays && size > PICKLE_MAX_NAME)
        machine->correction -= (int64_t)size;
    check_size(machine, size);
    if (!machine->job->status && (int64_t)size > machine->available)
        read_past(machine, (int64_t)size);
    if (machine->job->status)
        return NULL;
    machine->next += size;
    machine->position += (int64_t)size;
    machine->available -= (int64_t)size;
    return machine->next - size;
}

uint64_t machine_take_number(machine *machine, size_t size) {
    uint64_t number = 0;
    const uint8_t *bytes = machine_take(machine, size);
    if (bytes)
        memcpy(&number, bytes, size);
    return number;
}

tffi_value machine_take_line(machine *machine) {
    int64_t left = machine->source->size - machine->position;
    const uint8_t *end = NULL;
    while (!machine->job->status &&
           !(end = memchr(machine->next, '\n', (size_t)machine->available)) &&
           machine->available < left) {
        check_size(machine, machine->has_arrays ? 0 : (uint64_t)machine->available);
        read_past(machine, 2 * machine->available);
    }
    int64_t length = end ? end - machine->next : left;
    const uint8_t *line = machine_take(machine, (uint64_t)length + 1);
    return line ? tffi_span(TFFI_STRING, line, length) : tffi_string("");
}

/* ---- The stack ----------------------------------------------------------------------------- */

void machine_append(machine *machine, io_vector *nodes, pickle_node *node) {
    io_append(machine->job, nodes, (const void *)&node, sizeof(pickle_node *));
}

void machine_push(machine *machine, pickle_node *node) {
    if (++machine->push_count > IO_MAX_VALUES)
        TFFI_FAIL(machine->job, TFFI_ERROR_LIMIT, "its pickle is past the limit of %d values",
                  IO_MAX_VALUES);
    machine_append(machine, &machine->stack, node);
}

pickle_node *machine_push_new(machine *machine, pickle_node node) {
    if (machine->spare_count == 0) {
        machine->spare = machine->job->api->allocate(machine->job, BLOCK_SIZE, sizeof node);
        machine->spare_count = BLOCK_SIZE;
    }
    if (machine->job->status)
        return NULL;
    pickle_node *copy = &machine->spare[--machine->spare_count];
    *copy = node;
    machine_push(machine, copy);
    return copy;
}

void machine_push_value(machine *machine, tffi_value value) {
    machine_push_new(machine, (pickle_node){.kind = PICKLE_VALUE, .value = value});
}

pickle_node *machine_top(machine *machine) {
    pickle_node *node =
        machine->stack.count ? pickle_item(&machine->stack, machine->stack.count - 1) : NULL;
    if (!node)
        machine_fail(machine, "an instruction lacks its operand");
    return machine->job->status ? NULL : node;
}

pickle_node *machine_pop(machine *machine) {
    pickle_node *node = machine_top(machine);
    machine->stack.count -= node != NULL;
    return node;
}

io_vector machine_pop_many(machine *machine, int64_t count) {
    int64_t end = machine->stack.count, first = end;
    while (first > 0 && end - first != count && pickle_item(&machine->stack, first - 1))
        first--;
    if (count == MACHINE_TO_MARK ? first == 0 : end - first != count) {
        machine_fail(machine, "an instruction lacks its operands");
        return (io_vector){0};
    }
    machine->stack.count = first - (count == MACHINE_TO_MARK);
    return (io_vector){end ? (pickle_node **)machine->stack.items + first : NULL, end - first, 0};
}

void machine_push_container(machine *machine, pickle_kind kind, io_vector items) {
    pickle_node node = {.kind = kind};
    for (int64_t i = 0; i < items.count; i++)
        machine_append(machine, &node.items, pickle_item(&items, i));
    machine_push_new(machine, node);
}
