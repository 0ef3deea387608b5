/* `torchffi ops` and `torchffi describe`: the runtime's introspection, laid out for reading. */
#include <stdio.h>

#include "cli.h"

bool cli_ops(const cli_request *request) {
    tffi_value ops;
    const char *pattern = request->count ? request->words[0] : "*";
    if (!cli_ask("torchffi::ops", tffi_string(pattern), &ops))
        return false;
    bool ok = true;
    if (request->json)
        ok = cli_print_json(&ops, true);
    else if (ops.count == 0)
        ok = cli_report("no op matches %s", pattern);
    else
        for (int64_t i = 0; i < ops.count; i++)
            puts(cli_field(&ops.items[i], "schema").text);
    tffi_release(&ops);
    return ok;
}

static bool print_parameter(const tffi_value *parameter) {
    printf("    %s: %s", cli_field(parameter, "name").text, cli_field(parameter, "type").text);
    if (cli_field(parameter, "keyword_only").integer)
        fputs(", keyword only", stdout);
    if (cli_field(parameter, "mutated").integer)
        fputs(", changed in place", stdout);
    if (!cli_field(parameter, "has_default").integer)
        return putchar('\n');
    tffi_value fallback = cli_field(parameter, "default");
    fputs(", default ", stdout);
    return cli_print_text(&fallback);
}

static bool print_overload(const tffi_value *overload) {
    static const char *const forms[2][2] = {{"by name only", "method"},
                                            {"function", "function and method"}};
    tffi_value doc = cli_field(overload, "doc"), results = cli_field(overload, "results");
    tffi_value parameters = cli_field(overload, "parameters");
    puts(cli_field(overload, "schema").text);
    if (doc.kind == TFFI_STRING && doc.count > 0)
        printf("  %s\n", doc.text);
    printf("  %s; path: %s\n",
           forms[cli_field(overload, "function").integer][cli_field(overload, "method").integer],
           cli_field(overload, "path").text);
    bool ok = true;
    for (int64_t i = 0; ok && i < parameters.count; i++)
        ok = print_parameter(&parameters.items[i]);
    for (int64_t i = 0; i < results.count; i++) {
        tffi_value name = cli_field(&results.items[i], "name");
        bool is_named = name.kind == TFFI_STRING && name.count > 0;
        printf("    -> %s%s%s\n", is_named ? name.text : "", is_named ? ": " : "",
               cli_field(&results.items[i], "type").text);
    }
    return ok;
}

bool cli_describe(const cli_request *request) {
    tffi_value overloads;
    if (!cli_ask("torchffi::describe", tffi_string(request->words[0]), &overloads))
        return false;
    bool ok = !request->json || cli_print_json(&overloads, true);
    for (int64_t i = 0; !request->json && ok && i < overloads.count; i++) {
        fputs(i ? "\n" : "", stdout);
        ok = print_overload(&overloads.items[i]);
    }
    tffi_release(&overloads);
    return ok;
}
