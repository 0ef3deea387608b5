/* The text in a pickle: names, escapes, and numbers written as digits. */
#include <locale.h>
#include <stdlib.h>

#include "pickle.h"

enum { LONGEST_DECIMAL = 128 }; /* in bytes: the time to find the digits grows as the square */

/* ---- Names --------------------------------------------------------------------------------- */

/* Protocols before 3 spell names as Python 2 did. A null member stands for all of a module's. */
static const struct {
    const char *module, *member, *new_module, *new_member;
} old_names[] = {
    {"__builtin__", "long", "builtins", "int"},
    {"__builtin__", "unicode", "builtins", "str"},
    {"__builtin__", "xrange", "builtins", "range"},
    {"__builtin__", "reduce", "functools", "reduce"},
    {"__builtin__", NULL, "builtins", NULL},
    {"exceptions", NULL, "builtins", NULL},
    {"copy_reg", NULL, "copyreg", NULL},
};

static bool is_name(tffi_value part) {
    return part.kind == TFFI_STRING && part.count <= PICKLE_MAX_NAME && io_is_utf8(part);
}

tffi_value pickle_join_name(tffi_job *job, tffi_value module, tffi_value member) {
    if (!is_name(module) || !is_name(member))
        return tffi_none();
    for (size_t i = 0; i < sizeof old_names / sizeof *old_names; i++)
        if (inspect_is_text(module, old_names[i].module) &&
            (!old_names[i].member || inspect_is_text(member, old_names[i].member))) {
            module = tffi_string(old_names[i].new_module);
            member = old_names[i].member ? tffi_string(old_names[i].new_member) : member;
        }
    return job->api->format(job, "%.*s.%.*s", (int)module.count, module.text, (int)member.count,
                            member.text);
}

/* ---- Strings ------------------------------------------------------------------------------- */

int pickle_put_utf8(uint8_t *into, uint32_t code) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);
    into[0] = code > 0x10ffff ? 0xff : (uint8_t)(leads[more] | code >> 6 * more);
    for (int i = 1; i <= more; i++)
        into[i] = 0x80 | (code >> 6 * (more - i) & 0x3f);
    return 1 + more;
}

/* Python's strings may hold lone surrogates, as the name of a file that isn't UTF-8 does. */
tffi_value pickle_check_unicode(tffi_job *job, tffi_value string) {
    if (job->status || io_is_utf8(string))
        return string;
    tffi_value shifted = job->api->copy(job, string);
    for (int64_t i = 0; i < shifted.count; i++)
        if (shifted.text[i] == '\xed') /* a surrogate then passes for a private character */
            ((char *)shifted.text)[i] = '\xee';
    string.kind = TFFI_BYTES;
    return io_is_utf8(shifted) ? string : tffi_none();
}

/* -1 unless the text has this many hexadecimal digits at `start`. */
static int64_t read_hexadecimal(tffi_value text, int64_t start, int count) {
    char digits[9] = {0};
    if (count > text.count - start)
        return -1;
    memcpy(digits, text.text + start, (size_t)count);
    return strspn(digits, "0123456789abcdefABCDEF") == (size_t)count ? strtol(digits, NULL, 16)
                                                                     : -1;
}

tffi_value pickle_unescape(tffi_job *job, tffi_value line, bool unicode) {
    static const uint8_t controls[256] = {['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};
    static const int digit_counts[2][256] = {{['x'] = 2}, {['u'] = 4, ['U'] = 8}};
    const uint8_t *text = line.data;
    uint8_t *bytes = job->api->allocate(job, line.count + 1, 2);
    int64_t size = 0;
    for (int64_t i = 0; bytes && i < line.count; i++) {
        int64_t code = text[i];
        bool escapes = code == '\\' && i + 1 < line.count;
        int digit_count = escapes ? digit_counts[unicode][text[i + 1]] : 0;
        if (digit_count) {
            code = read_hexadecimal(line, i + 2, digit_count);
            i += 1 + digit_count;
        } else if (escapes && !unicode) {
            i++;
            code = controls[text[i]] ? controls[text[i]] : text[i];
        }
        if (code < 0)
            return tffi_none();
        if (unicode)
            size += pickle_put_utf8(bytes + size, (uint32_t)code);
        else
            bytes[size++] = (uint8_t)code;
    }
    return bytes ? tffi_span(TFFI_STRING, bytes, size) : tffi_none();
}

/* ---- Numbers ------------------------------------------------------------------------------- */

tffi_value pickle_read_int(tffi_value text) {
    bool negative = text.count > 0 && text.text[0] == '-', overflowed = false;
    uint64_t size = 0;
    for (int64_t i = negative; i < text.count; i++) {
        if (text.text[i] < '0' || text.text[i] > '9')
            return tffi_none();
        overflowed |= __builtin_mul_overflow(size, 10, &size) ||
                      __builtin_add_overflow(size, text.text[i] - '0', &size);
    }
    if (text.count == negative)
        return tffi_none();
    if (overflowed || (negative && size > 1ULL << 63))
        return text;
    return tffi_tagged(negative || size <= INT64_MAX ? TFFI_INT : TFFI_UINT,
                       (int64_t)(negative ? -size : size));
}

/* The host's locale may have another decimal point. */
tffi_value pickle_read_float(tffi_job *job, tffi_value text) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return TFFI_FAIL(job, TFFI_ERROR_MEMORY, "out of memory");
    char digits[64] = {0}, *end = NULL;
    if (text.count > 0 && text.count < (int64_t)sizeof digits)
        memcpy(digits, text.text, (size_t)text.count);
    double real = strtod_l(digits, &end, plain);
    freelocale(plain);
    return end > digits && end == digits + text.count ? tffi_float(real) : tffi_none();
}

/* Divides a little-endian number in place, and gives the remainder. */
static int divide(uint8_t *number, int64_t size, int divisor) {
    int remainder = 0;
    while (size-- > 0) {
        int part = remainder << 8 | number[size];
        number[size] = (uint8_t)(part / divisor);
        remainder = part % divisor;
    }
    return remainder;
}

tffi_value pickle_format_int(tffi_job *job, const uint8_t *bytes, int64_t size) {
    bool negative = bytes[size - 1] >= 0x80, decimal = size <= LONGEST_DECIMAL;
    int64_t count = (decimal ? 3 : 2) * size;
    uint8_t *magnitude = job->api->allocate(job, size, 1);
    char *digits = job->api->allocate(job, count + 1, 1);
    if (job->status)
        return tffi_none();
    for (int64_t i = 0, carry = negative; i < size; i++, carry >>= 8)
        magnitude[i] = (uint8_t)(carry += negative ? 0xff - bytes[i] : bytes[i]);
    for (int64_t i = 0; i < count; i++)
        digits[count - 1 - i] = "0123456789abcdef"[decimal ? divide(magnitude, size, 10)
                                                           : divide(&magnitude[i / 2], 1, 16)];
    return job->api->format(job, "%s%s%s", negative ? "-" : "", decimal ? "" : "0x",
                            digits + strspn(digits, "0"));
}
