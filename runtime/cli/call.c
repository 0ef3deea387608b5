/* `torchffi call`: turns the words into arguments, calls the op and prints its result. */
#include <ctype.h>
#include <stdlib.h>

#include "cli.h"
#include "literal.h"

/* Reads `value` or `name=value`. The name stays in `word`, which is cut after it. */
static bool read_argument(char *word, int position, tffi_value *argument) {
    char *end = word;
    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    bool is_keyword = *end == '=' && end != word && !isdigit((unsigned char)*word);
    if (literal_parse(is_keyword ? end + 1 : word, argument) != TFFI_OK)
        return cli_report("argument %d: %s", position, argument->text);
    if (is_keyword) {
        *end = '\0';
        argument->name = word;
    }
    return true;
}

bool cli_call(const cli_request *request) {
    int count = request->count - 1;
    tffi_value result = tffi_none(), *args = calloc((size_t)count + 1, sizeof *args);
    if (!args)
        return cli_report("out of memory");
    bool ok = true;
    for (int i = 0; ok && i < count; i++)
        ok = read_argument(request->words[i + 1], i + 1, &args[i]);
    ok = ok && cli_check(tffi_call_op(NULL, request->words[0], args, count, &result), &result) &&
         (request->json ? cli_print_json(&result, false) : cli_print_text(&result));
    tffi_release(&result);
    for (int i = 0; i < count; i++)
        tffi_release(&args[i]);
    free(args);
    return ok;
}
