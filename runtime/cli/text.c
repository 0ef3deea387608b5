/* Prints a value for people, as Python would. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

static bool print_value(const tffi_value *value);

/* The fewest digits that read back as this number. */
static void print_real(double real, const char *after_whole) {
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, real);
        if (strtod(text, NULL) == real)
            break;
    }
    printf("%s%s", strcmp(text, "-nan") == 0 ? "nan" : text,
           strpbrk(text, ".en") ? "" : after_whole);
}

static bool print_tensor(const tffi_value *tensor) {
    tffi_value text;
    if (!cli_ask("torchffi::format", *tensor, &text))
        return false;
    fputs(text.text, stdout);
    tffi_release(&text);
    return true;
}

static bool print_item(const tffi_value *item) {
    if (item->name && *item->name)
        printf("%s=", item->name);
    return print_value(item);
}

/* `separators` alternate, as a dict's do. */
static bool print_items(const tffi_value *list, const char *brackets, const char *separators[2]) {
    bool ok = true;
    putchar(brackets[0]);
    for (int64_t i = 0; ok && i < list->count; i++) {
        fputs(i ? separators[i % 2] : "", stdout);
        ok = print_item(&list->items[i]);
    }
    putchar(brackets[1]);
    return ok;
}

static bool print_value(const tffi_value *value) {
    switch (value->kind) {
    case TFFI_NONE:
        return printf("None");
    case TFFI_BOOL:
        return printf("%s", value->integer ? "True" : "False");
    case TFFI_INT:
        return printf("%" PRId64, value->integer);
    case TFFI_UINT:
        return printf("%" PRIu64, value->a);
    case TFFI_FLOAT:
        print_real(value->real, ".0");
        return true;
    case TFFI_COMPLEX:
        print_real(value->real, "");
        fputs(__builtin_signbit(value->imaginary) ? "" : "+", stdout);
        print_real(value->imaginary, "");
        return printf("j");
    case TFFI_STRING:
        return printf("\"%s\"", value->text);
    case TFFI_BYTES:
        return printf("<%" PRId64 " bytes>", value->count);
    case TFFI_TENSOR:
        return print_tensor(value);
    case TFFI_OBJECT:
        return printf("<%s>", value->label);
    case TFFI_LIST:
        return print_items(value, value->flags & TFFI_TUPLE ? "()" : "[]",
                           (const char *[]){", ", ", "});
    case TFFI_DICT:
        return print_items(value, "{}", (const char *[]){", ", ": "});
    case TFFI_SLICE:
        printf("slice");
        return print_items(value, "()", (const char *[]){", ", ", "});
    case TFFI_ELLIPSIS:
        return printf("...");
    default:
        return printf("%s", value->label);
    }
}

/* At the top, a string has no quotes and each item of a tuple has a line to itself. */
bool cli_print_text(const tffi_value *value) {
    if (value->kind == TFFI_STRING)
        return puts(value->text);
    bool is_tuple = value->kind == TFFI_LIST && (value->flags & TFFI_TUPLE), ok = true;
    for (int64_t i = 0; ok && i < (is_tuple ? value->count : 1); i++) {
        const tffi_value *item = is_tuple ? &value->items[i] : value;
        if (is_tuple && item->name && *item->name)
            printf("%s:%c", item->name, item->kind == TFFI_TENSOR ? '\n' : ' ');
        ok = print_value(item);
        putchar('\n');
    }
    return ok;
}
