/* Writes a pickle's instructions, and the values that hold no others. */
#include "pickler.h"

/* ---- Instructions ---------------------------------------------------------------------------- */

static void put(pickler *pickler, const void *bytes, int64_t size) {
    if (pickler->stream)
        io_write(pickler->job, pickler->stream, bytes, size);
}

void pickler_put_with(pickler *pickler, uint8_t instruction, int64_t operand, int width) {
    put(pickler, &instruction, 1);
    put(pickler, &operand, width);
}

void pickler_put_code(pickler *pickler, uint8_t instruction) { put(pickler, &instruction, 1); }
void pickler_put_bool(pickler *pickler, bool truth) {
    pickler_put_code(pickler, truth ? OP_NEWTRUE : OP_NEWFALSE);
}

void pickler_put_int(pickler *pickler, int64_t number) {
    if (number == (int32_t)number) {
        pickler_put_with(pickler, OP_BININT, number, 4);
    } else {
        pickler_put_with(pickler, OP_LONG1, 8, 1);
        put(pickler, &number, 8);
    }
}

void pickler_put_ints(pickler *pickler, const int64_t *numbers, int32_t count) {
    pickler_put_code(pickler, OP_MARK);
    for (int32_t i = 0; i < count; i++)
        pickler_put_int(pickler, numbers[i]);
    pickler_put_code(pickler, OP_TUPLE);
}

static void put_float(pickler *pickler, uint64_t bits) {
    pickler_put_with(pickler, OP_BINFLOAT, (int64_t)__builtin_bswap64(bits), 8);
}

void pickler_put_string(pickler *pickler, tffi_value string) {
    io_check_header_size(pickler->job, "pickle", (uint64_t)string.count);
    if (!pickler->stream && !io_is_utf8(string))
        TFFI_FAIL(pickler->job, TFFI_ERROR_VALUE, "a string is not UTF-8");
    pickler_put_with(pickler, OP_BINUNICODE, string.count, 4);
    put(pickler, string.text, string.count);
}

void pickler_put_global(pickler *pickler, const char *module, const char *name) {
    pickler_put_code(pickler, OP_GLOBAL);
    put(pickler, module, (int64_t)strlen(module));
    pickler_put_code(pickler, '\n');
    put(pickler, name, (int64_t)strlen(name));
    pickler_put_code(pickler, '\n');
}

void pickler_open_call(pickler *pickler, const char *module, const char *name) {
    pickler_put_global(pickler, module, name);
    pickler_put_code(pickler, OP_MARK);
}

void pickler_close_call(pickler *pickler) {
    pickler_put_code(pickler, OP_TUPLE);
    pickler_put_code(pickler, OP_REDUCE);
}

/* ---- Values ---------------------------------------------------------------------------------- */

void pickler_put_number(pickler *pickler, tffi_value value) {
    if (value.kind == TFFI_INT) {
        pickler_put_int(pickler, value.integer);
    } else if (value.kind == TFFI_UINT) { /* a ninth byte keeps it positive */
        pickler_put_with(pickler, OP_LONG1, 9, 1);
        put(pickler, &value.a, 8);
        pickler_put_code(pickler, 0);
    } else if (value.kind == TFFI_FLOAT) {
        put_float(pickler, value.a);
    } else {
        pickler_open_call(pickler, "builtins", "complex");
        put_float(pickler, value.a);
        put_float(pickler, value.b);
        pickler_close_call(pickler);
    }
}

/* Protocol 2 has no bytes, and spells them as text of the first 256 code points. */
void pickler_put_bytes(pickler *pickler, tffi_value value) {
    const uint8_t *bytes = value.data;
    int64_t mark = pickler->job->api->mark(pickler->job), size = 0;
    uint8_t *text = pickler->job->api->allocate(pickler->job, value.count + 1, 2);
    for (int64_t i = 0; text && i < value.count; i++) {
        if (bytes[i] >= 0x80)
            text[size++] = 0xc0 | bytes[i] >> 6;
        text[size++] = bytes[i] < 0x80 ? bytes[i] : 0x80 | (bytes[i] & 0x3f);
    }
    pickler_open_call(pickler, "_codecs", "encode");
    pickler_put_string(pickler, tffi_span(TFFI_STRING, text, size));
    pickler_put_string(pickler, tffi_string("latin1"));
    pickler_close_call(pickler);
    pickler->job->api->rewind(pickler->job, mark);
}

/* An argument may lack its label, but a copy has it. */
void pickler_put_named(pickler *pickler, tffi_value value) {
    tffi_job *job = pickler->job;
    const char *label = job->api->copy(job, value).label;
    if (job->status)
        return;
    if (value.kind == TFFI_DTYPE) {
        pickler_put_global(pickler, "torch", label);
    } else if (value.kind == TFFI_DEVICE) {
        pickler_open_call(pickler, "torch", "device");
        pickler_put_string(pickler, tffi_string(label));
        pickler_close_call(pickler);
    } else {
        pickler_open_call(pickler, "torch.serialization", "_get_layout");
        pickler_put_string(pickler, job->api->format(job, "torch.%s", label));
        pickler_close_call(pickler);
    }
}
