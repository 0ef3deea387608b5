/* Reads the runtime's answers, and reports its failures and warnings. */
#include <stdarg.h>
#include <stdio.h>

#include "cli.h"

bool cli_report(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("torchffi: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return false;
}

bool cli_check(int32_t status, tffi_value *result) {
    if (result->flags & TFFI_WARNED) {
        tffi_value warnings;
        if (tffi_call_op(NULL, "torchffi::warnings", NULL, 0, &warnings) == TFFI_OK)
            for (int64_t i = 0; i < warnings.count; i++)
                cli_report("warning: %s", warnings.items[i].text);
        tffi_release(&warnings);
    }
    if (status != TFFI_OK) {
        cli_report("%s", result->text);
        tffi_release(result);
    }
    return status == TFFI_OK;
}

bool cli_ask(const char *op, tffi_value argument, tffi_value *result) {
    argument.name = NULL;
    return cli_check(tffi_call_op(NULL, op, &argument, 1, result), result);
}

tffi_value cli_field(const tffi_value *record, const char *name) {
    for (int64_t i = 0; i < record->count; i++)
        if (record->items[i].name && strcmp(record->items[i].name, name) == 0)
            return record->items[i];
    return tffi_none();
}
