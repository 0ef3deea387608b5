/* A pickle's stack machine, which here only builds a graph of nodes. Each instruction is a function
 * of the machine and an operand. */
#ifndef IO_PICKLE_MACHINE_H
#define IO_PICKLE_MACHINE_H

#include "pickle.h"

enum { MACHINE_TO_MARK = -1 }; /* in place of a count: all that is above the last mark */

typedef struct machine {
    tffi_job *job;
    const io_source *source;
    int64_t start, position;
    /* Added to the byte count for the size limit: names from the memo count again, and the elements
     * of NumPy's arrays, like a tensor's, don't count. */
    int64_t correction;
    bool has_arrays;
    const uint8_t *next; /* the byte at `position`, and `available` in all */
    int64_t available;
    io_vector stack; /* of pointers to nodes; a null one is a mark */
    io_vector memo;
    int64_t push_count;
    pickle_node *spare; /* `spare_count` unused nodes */
    int64_t spare_count;
    pickle result;
} machine;

void machine_fail(machine *machine, const char *cause);

/* ---- Input, which lasts as long as the job ------------------------------------------------- */

/* Null on failure. */
const uint8_t *machine_take(machine *machine, uint64_t size);

/* A little-endian number of at most 8 bytes. */
uint64_t machine_take_number(machine *machine, size_t size);

/* A string without its newline. Empty on failure. */
tffi_value machine_take_line(machine *machine);

/* ---- The stack. Functions that give a node give null on failure. --------------------------- */

void machine_append(machine *machine, io_vector *nodes, pickle_node *node);
void machine_push(machine *machine, pickle_node *node);
pickle_node *machine_push_new(machine *machine, pickle_node node);
void machine_push_value(machine *machine, tffi_value value);
pickle_node *machine_top(machine *machine);
pickle_node *machine_pop(machine *machine);

/* Pops `count` nodes. They last until the next push. */
io_vector machine_pop_many(machine *machine, int64_t count);

/* Pushes a container of these nodes. */
void machine_push_container(machine *machine, pickle_kind kind, io_vector items);

/* ---- Globals and objects: pickle_objects.c ------------------------------------------------- */

/* An integer of more than 64 bits, from its digits, as the call of `int` that would make it. */
void machine_push_huge_int(machine *machine, tffi_value digits);

void machine_run_global(machine *machine, int64_t unused);
void machine_run_stack_global(machine *machine, int64_t unused);
void machine_run_extension(machine *machine, int64_t code);
void machine_run_call(machine *machine, int64_t has_keywords);
void machine_run_instance(machine *machine, int64_t names_class);
void machine_run_build(machine *machine, int64_t unused);
void machine_run_persistent_id(machine *machine, int64_t unused);
void machine_run_persistent_text(machine *machine, int64_t unused);

#endif
