/* `torchffi doctor`: says which files are in use, checks them, and says how to mend them. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

enum { MAX_FACTS = 24, PROBLEMS_SHOWN = 10 };

typedef struct {
    tffi_value facts[MAX_FACTS]; /* named strings and ints, all borrowed */
    int64_t count;
} findings;

static void add(findings *findings, const char *name, tffi_value fact) {
    if (findings->count < MAX_FACTS)
        findings->facts[findings->count++] = tffi_named(name, fact);
}

/* These are known even if the runtime doesn't start. */
static void add_environment(findings *findings) {
    static const char *const variables[] = {"TORCHFFI_LIBTORCH", "TORCHFFI_BRIDGE",
                                            "TORCHFFI_DECLARATIONS", "LD_LIBRARY_PATH",
                                            "LD_PRELOAD"};
    Dl_info library;
    if (dladdr(tffi_status_name(TFFI_OK), &library))
        add(findings, "runtime", tffi_string(library.dli_fname));
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *setting = getenv(variables[i]);
        if (setting && *setting)
            add(findings, variables[i], tffi_string(setting));
    }
}

static bool print_findings(const findings *findings, const tffi_value *problems) {
    bool ok = true;
    for (int64_t i = 0; ok && i < findings->count; i++) {
        printf("%-22s", findings->facts[i].name);
        ok = cli_print_text(&findings->facts[i]);
    }
    for (int64_t i = 0; i < problems->count && i < PROBLEMS_SHOWN; i++)
        printf("\nProblem: %s\n", problems->items[i].text);
    if (problems->count > PROBLEMS_SHOWN)
        printf("\nThere are %d more problems, which --json lists.\n",
               (int)problems->count - PROBLEMS_SHOWN);
    if (problems->count == 0)
        puts("\nEvery declared schema agrees with libtorch's dispatcher, and ops run.");
    return ok;
}

/* Gives the list of schemas that differ, or else fails with the runtime's own advice. */
static int32_t examine(tffi_value *result) {
    int32_t status = tffi_call_op(NULL, "torchffi::check_schemas", NULL, 0, result);
    if (status != TFFI_OK || result->count > 0)
        return status;
    tffi_release(result);
    status = tffi_call_op(NULL, "ones", TFFI_ITEMS(tffi_int(1)), result);
    if (status == TFFI_OK) {
        tffi_release(result);
        *result = tffi_list(NULL, 0);
    }
    return status;
}

bool cli_doctor(const cli_request *request) {
    findings findings = {0};
    tffi_value build, examined;
    if (tffi_call_op(NULL, "torchffi::build_info", NULL, 0, &build) == TFFI_OK)
        for (int64_t i = 0; i < build.count; i++)
            add(&findings, build.items[i].name, build.items[i]);
    add_environment(&findings);
    tffi_value problems = examine(&examined) == TFFI_OK ? examined : tffi_list(&examined, 1);

    bool printed;
    if (request->json) {
        add(&findings, "problems", problems);
        tffi_value record = tffi_tuple(findings.facts, findings.count);
        printed = cli_print_json(&record, true);
    } else {
        printed = print_findings(&findings, &problems);
    }
    tffi_release(&examined);
    tffi_release(&build);
    return printed && problems.count == 0;
}
