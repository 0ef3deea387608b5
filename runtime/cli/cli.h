/* What the files of the torchffi command share. They use nothing of the runtime but its ABI. */
#ifndef CLI_H
#define CLI_H

#include <stdbool.h>

#include "torchffi.h"

/* What follows the command's name, without the options. */
typedef struct {
    char **words;
    int count;
    bool json;
} cli_request;

/* Each command prints its answer and gives true, or reports why not and gives false. */
bool cli_call(const cli_request *request);
bool cli_ops(const cli_request *request);
bool cli_describe(const cli_request *request);
bool cli_doctor(const cli_request *request);
bool cli_declarations(const cli_request *request);

/* Writes a line to standard error, and gives false. */
bool cli_report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reports a result's warnings, and its failure, which it then releases. True if the call worked. */
bool cli_check(int32_t status, tffi_value *result);

/* Calls an op with one argument, and checks the result. */
bool cli_ask(const char *op, tffi_value argument, tffi_value *result);

/* A record's field, borrowed. None if it has no such field. */
tffi_value cli_field(const tffi_value *record, const char *name);

/* Print a value and a line break: as Python would, or as tests/cases.json spells it. With
 * `as_records`, a tuple whose items have names is a JSON object, and not an array. */
bool cli_print_text(const tffi_value *value);
bool cli_print_json(const tffi_value *value, bool as_records);

#endif
