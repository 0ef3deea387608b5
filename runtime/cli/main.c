/* The torchffi command: reads the options, loads plugins and runs one of the commands. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

enum { EXIT_USAGE = 2 };

static const char help[] =
    "Usage: torchffi [--plugin NAME_OR_PATH]... [--json] COMMAND\n"
    "\n"
    "Commands:\n"
    "  call OP ARG...   call an op and print its result\n"
    "  ops [PATTERN]    list the overloads whose names hold PATTERN, or match it as a glob\n"
    "  describe OP      show an op's overloads, parameters and results\n"
    "  doctor           check the libtorch, bridge and Declarations.yaml in use\n"
    "  declarations     print a Declarations.yaml made from libtorch's dispatcher\n"
    "\n"
    "Options:\n"
    "  --plugin NAME_OR_PATH   load a plugin or a libtorch extension first\n"
    "  --json                  print JSON\n"
    "  --help, --version\n"
    "\n"
    "An ARG is a value, or NAME=value for a keyword. Values:\n"
    "  2  2.5  1+2j  True  None  floor  '\"12\"'  [1,2]  1:3  ...\n"
    "  float32[[1,2],[3,4]] is a tensor, and int64(7) is one with no dimensions\n"
    "\n"
    "Example:\n"
    "  torchffi call add 'float32[1,2]' 'float32[10,20]' alpha=2\n";

typedef struct {
    const char *name;
    bool (*run)(const cli_request *request);
    int least, most; /* words after the name */
    bool has_json;
} command;

static const command commands[] = {
    {"call", cli_call, 1, INT_MAX, true},
    {"ops", cli_ops, 0, 1, true},
    {"describe", cli_describe, 1, 1, true},
    {"doctor", cli_doctor, 0, 0, true},
    {"declarations", cli_declarations, 0, 0, false},
};

static _Noreturn void refuse(const char *problem, const char *word) {
    cli_report("%s%s; see torchffi --help", problem, word);
    exit(EXIT_USAGE);
}

static _Noreturn void finish(bool ok) {
    if (fflush(stdout) != 0 || ferror(stdout))
        ok = cli_report("cannot write to standard output");
    exit(ok ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Sorts the arguments into words and plugins. An option may stand anywhere before `--`, and getopt
 * would take -1 for one. */
static void read_options(int argc, char **argv, cli_request *request, char **plugins) {
    bool options_ended = false;
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i];
        if (options_ended || strncmp(argument, "--", 2) != 0)
            request->words[request->count++] = argv[i];
        else if (strcmp(argument, "--") == 0)
            options_ended = true;
        else if (strcmp(argument, "--json") == 0)
            request->json = true;
        else if (strncmp(argument, "--plugin=", strlen("--plugin=")) == 0)
            *plugins++ = argv[i] + strlen("--plugin=");
        else if (strcmp(argument, "--plugin") == 0 && i + 1 < argc)
            *plugins++ = argv[++i];
        else if (strcmp(argument, "--help") == 0)
            finish(fputs(help, stdout) >= 0);
        else if (strcmp(argument, "--version") == 0)
            finish(printf("torchffi %s (ABI %d)\n", TORCHFFI_VERSION, tffi_abi_version()) > 0);
        else
            refuse("unknown or incomplete option ", argument);
    }
    *plugins = NULL;
}

/* Takes the command's name off the front of the words. */
static const command *take_command(cli_request *request) {
    if (request->count == 0)
        refuse("no command was given", "");
    const char *name = *request->words++;
    request->count--;
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(commands[i].name, name) != 0)
            continue;
        if (request->count < commands[i].least || request->count > commands[i].most)
            refuse("wrong number of arguments for ", name);
        if (request->json && !commands[i].has_json)
            refuse("--json does not apply to ", name);
        return &commands[i];
    }
    refuse("unknown command ", name);
}

static bool load_plugins(char **names) {
    for (tffi_value result; *names; names++) {
        if (!cli_check(tffi_plugin_load(NULL, *names, &result), &result))
            return false;
        tffi_release(&result);
    }
    return true;
}

int main(int argc, char **argv) {
    char *words[argc + 1], *plugins[argc + 1];
    cli_request request = {.words = words};
    read_options(argc, argv, &request, plugins);
    const command *chosen = take_command(&request);
    if (*plugins && chosen->run == cli_declarations)
        refuse("--plugin does not apply to ", chosen->name);
    finish(load_plugins(plugins) && chosen->run(&request));
}
