/* Writes a pickle's instructions, and the values that hold no others. */
#include "pickler.h"

/* ---- Instructions ---------------------------------------------------------------------------- */

static void put(pickler *p, const void *bytes, int64_t size) {
    if (p->stream)
        io_write(p->job, p->stream, bytes, size);
}

void pickler_put_with(pickler *p, uint8_t instruction, int64_t operand, int width) {
    put(p, &instruction, 1);
    put(p, &operand, width);
}

void pickler_put_code(pickler *p, uint8_t instruction) { put(p, &instruction, 1); }
void pickler_put_bool(pickler *p, bool truth) {
    pickler_put_code(p, truth ? OP_NEWTRUE : OP_NEWFALSE);
}

void pickler_put_int(pickler *p, int64_t number) {
    if (number == (int32_t)number) {
        pickler_put_with(p, OP_BININT, number, 4);
    } else {
        pickler_put_with(p, OP_LONG1, 8, 1);
        put(p, &number, 8);
    }
}

void pickler_put_ints(pickler *p, const int64_t *numbers, int32_t count) {
    pickler_put_code(p, OP_MARK);
    for (int32_t i = 0; i < count; i++)
        pickler_put_int(p, numbers[i]);
    pickler_put_code(p, OP_TUPLE);
}

static void put_float(pickler *p, uint64_t bits) {
    pickler_put_with(p, OP_BINFLOAT, (int64_t)__builtin_bswap64(bits), 8);
}

void pickler_put_string(pickler *p, tffi_value string) {
    io_check_header_size(p->job, "pickle", (uint64_t)string.count);
    if (!p->stream && !io_is_utf8(string))
        TFFI_FAIL(p->job, TFFI_ERROR_VALUE, "a string is not UTF-8");
    pickler_put_with(p, OP_BINUNICODE, string.count, 4);
    put(p, string.text, string.count);
}

void pickler_put_global(pickler *p, const char *module, const char *name) {
    pickler_put_code(p, OP_GLOBAL);
    put(p, module, (int64_t)strlen(module));
    pickler_put_code(p, '\n');
    put(p, name, (int64_t)strlen(name));
    pickler_put_code(p, '\n');
}

void pickler_open_call(pickler *p, const char *module, const char *name) {
    pickler_put_global(p, module, name);
    pickler_put_code(p, OP_MARK);
}

void pickler_close_call(pickler *p) {
    pickler_put_code(p, OP_TUPLE);
    pickler_put_code(p, OP_REDUCE);
}

/* ---- Values ---------------------------------------------------------------------------------- */

void pickler_put_number(pickler *p, tffi_value value) {
    if (value.kind == TFFI_INT) {
        pickler_put_int(p, value.integer);
    } else if (value.kind == TFFI_UINT) { /* a ninth byte keeps it positive */
        pickler_put_with(p, OP_LONG1, 9, 1);
        put(p, &value.a, 8);
        pickler_put_code(p, 0);
    } else if (value.kind == TFFI_FLOAT) {
        put_float(p, value.a);
    } else {
        pickler_open_call(p, "builtins", "complex");
        put_float(p, value.a);
        put_float(p, value.b);
        pickler_close_call(p);
    }
}

/* Protocol 2 has no bytes, and spells them as text of the first 256 code points. */
void pickler_put_bytes(pickler *p, tffi_value value) {
    const uint8_t *bytes = value.data;
    int64_t mark = p->job->api->mark(p->job), size = 0;
    uint8_t *text = p->job->api->allocate(p->job, value.count + 1, 2);
    for (int64_t i = 0; text && i < value.count; i++) {
        if (bytes[i] >= 0x80)
            text[size++] = 0xc0 | bytes[i] >> 6;
        text[size++] = bytes[i] < 0x80 ? bytes[i] : 0x80 | (bytes[i] & 0x3f);
    }
    pickler_open_call(p, "_codecs", "encode");
    pickler_put_string(p, tffi_span(TFFI_STRING, text, size));
    pickler_put_string(p, tffi_string("latin1"));
    pickler_close_call(p);
    p->job->api->rewind(p->job, mark);
}

/* An argument may lack its label, but a copy has it. */
void pickler_put_named(pickler *p, tffi_value value) {
    tffi_job *job = p->job;
    const char *label = job->api->copy(job, value).label;
    if (job->status)
        return;
    if (value.kind == TFFI_DTYPE) {
        pickler_put_global(p, "torch", label);
    } else if (value.kind == TFFI_DEVICE) {
        pickler_open_call(p, "torch", "device");
        pickler_put_string(p, tffi_string(label));
        pickler_close_call(p);
    } else {
        pickler_open_call(p, "torch.serialization", "_get_layout");
        pickler_put_string(p, job->api->format(job, "torch.%s", label));
        pickler_close_call(p);
    }
}
