/* What a short program needs around the ABI: one context and scope, and an exit on any failure. */
#ifndef SAMPLE_H
#define SAMPLE_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <torchffi.h>

static tffi_context *cx;

__attribute__((format(printf, 1, 2))) static inline _Noreturn void sample_fail(const char *format,
                                                                               ...) {
    va_list values;
    va_start(values, format);
    (void)vfprintf(stderr, format, values);
    va_end(values);
    (void)fputc('\n', stderr);
    exit(1);
}

/* The scope holds every tensor until tffi_context_free(cx). */
static inline void sample_start(void) {
    cx = tffi_context_new();
    if (tffi_scope_open(cx) != TFFI_OK)
        sample_fail("out of memory");
}

/* A result's text and lists are never released, which a program that soon ends can afford. */
static inline tffi_value sample_call(const char *name, const tffi_value *args, int64_t count) {
    tffi_value result;
    if (tffi_call_op(cx, name, args, count, &result) != TFFI_OK)
        sample_fail("%s", result.text);
    return result;
}

#define CALL(name, ...) sample_call(name, TFFI_ITEMS(__VA_ARGS__))

static inline tffi_value sample_field(tffi_value dict, const char *key) {
    for (int64_t i = 0; dict.kind == TFFI_DICT && i < dict.count; i += 2)
        if (dict.items[i].kind == TFFI_STRING && strcmp(dict.items[i].text, key) == 0)
            return dict.items[i + 1];
    sample_fail("expected a dict with the key '%s'", key);
}

#endif
