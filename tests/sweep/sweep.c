/* Usage: sweep BASELINE [PATTERN [PLUGIN...]]
 *
 * Calls every op with wrong kinds and counts, None, empty lists, stale and made-up handles, and
 * extreme ints, on both paths. A forked worker makes the calls, under caps on memory and time, and
 * the next one carries on where it died.
 *
 * A fault in torchffi goes to standard error and fails the run. So does a crash in one of
 * libtorch's kernels, unless the op has a line in the file BASELINE. Those that have are listed on
 * standard output, and so are libtorch's stalls, since a time limit depends on the machine.
 */
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../signatures/probe.h"
#include "arguments.h"

#define MEMORY_CAP (UINT64_C(3) << 30)
enum { KERNEL_MICROSECONDS = 100000, PATIENT_SECONDS = 5, BLOCKED_SECONDS = 120 };

/* Shared with the worker. The steps of an overload try each profile, and then each fault. */
typedef struct {
    int64_t overload, step, calls;
    int64_t accepted;    /* the overloads for which a profile worked */
    int profile;         /* the first that worked, or -1 */
    const char *problem; /* why the worker stopped; null if libtorch was running */
    int signal;
    bool without_kernel; /* the probe stands in for it, and the worker makes this one call */
} progress;

static volatile progress *state;
static tffi_context *cx;
static tffi_value ops;
static char name[256]; /* of the current overload alone */

static _Noreturn void stop(const char *problem) {
    state->problem = problem;
    _exit(EXIT_FAILURE);
}

/* The blame is libtorch's if it was entered after the last of torchffi's frames. */
static void on_signal(int number) {
    void *frames[256];
    int count = backtrace(frames, 256); // NOLINT(bugprone-signal-handler): it was loaded before
    state->signal = number;
    for (int i = 0; i < count; i++) {
        Dl_info library;
        const char *file = dladdr(frames[i], &library) ? strrchr(library.dli_fname, '/') : NULL;
        if (file && strstr(file, "libtorch_"))
            stop(NULL);
        if (file && (strstr(file, "libtorchffi") || strstr(file, "bridge")))
            break;
    }
    stop("crashed or stalled in torchffi");
}

static void confine(void) {
    static char signal_stack[1 << 16];
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF, SIGALRM};
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK},
                  NULL);
    signal(SIGXFSZ, SIG_IGN);
    if (setrlimit(RLIMIT_DATA, &(struct rlimit){MEMORY_CAP, MEMORY_CAP}) != 0 ||
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20}) != 0 ||
        !freopen("/dev/null", "w", stdout) || !freopen("/dev/null", "w", stderr))
        stop("the worker can't be confined");
}

static tffi_value ask(const char *op, const tffi_value *args, int64_t count) {
    tffi_value result;
    if (tffi_call_op(NULL, op, args, count, &result) != TFFI_OK) {
        fprintf(stderr, "%s\n", result.text);
        stop("a call that should work failed");
    }
    return result;
}

/* Gives the step's call, in a scope that the caller closes. */
static void make_trial(tffi_value overload, trial *call) {
    bool is_fault = state->step >= PROFILES;
    int profile = !is_fault ? (int)state->step : state->profile < 0 ? 0 : state->profile;
    tffi_scope_open(cx);
    arguments_make(cx, field(overload, "parameters"), profile, call);
    if (is_fault)
        arguments_spoil(cx, state->step - PROFILES, call);
}

static int32_t run_trial(tffi_value overload, bool boxed) {
    trial call;
    tffi_value result;
    bool is_own = strcmp(field(overload, "path").text, "c") == 0;
    /* The profile that works decides the later calls, so a slow machine must find the same one. */
    bool is_patient = is_own || state->step < PROFILES;
    struct itimerval limit = {.it_value = {is_patient ? PATIENT_SECONDS : 0, KERNEL_MICROSECONDS}};
    setitimer(ITIMER_PROF, &limit, NULL);
    make_trial(overload, &call);
    tffi_context_set(cx, TFFI_BOXED, boxed);
    state->calls++;
    probe_arm(state->without_kernel);
    int32_t status = tffi_call_op(cx, name, call.args, call.count, &result);
    probe_arm(false);
    if (status == TFFI_OK && call.is_malformed && !is_own)
        stop("a malformed argument was accepted");
    if (status != TFFI_OK &&
        (!tffi_status_name(status) || result.kind != TFFI_STRING || !result.count))
        stop("a failure has no status or no message");
    tffi_release(&result);
    tffi_scope_close(cx, NULL);
    if (status != TFFI_ERROR_TYPE && ask("torchffi::live_handles", NULL, 0).integer != 0)
        stop("handles were left live");
    return status;
}

static void run_overload(tffi_value overload) {
    int64_t steps = PROFILES + arguments_count_faults(field(overload, "parameters").count);
    bool has_two_paths = strcmp(field(overload, "path").text, "libffi") == 0;
    for (; state->step < steps; state->step++) {
        if (state->step < PROFILES && state->profile >= 0)
            continue;
        int32_t status = run_trial(overload, false);
        if (state->step < PROFILES && status == TFFI_OK)
            state->profile = (int)state->step;
        if (has_two_paths && status != TFFI_ERROR_TYPE)
            run_trial(overload, true);
        if (state->without_kernel)
            _exit(EXIT_SUCCESS);
    }
}

static tffi_value describe_current(void) {
    const char *listed = field(ops.items[state->overload], "name").text;
    snprintf(name, sizeof name, strchr(listed, '.') ? "%s" : "%s.default", listed);
    return ask("torchffi::describe", TFFI_ITEMS(tffi_string(name)));
}

static _Noreturn void work(void) {
    confine();
    for (; state->overload < ops.count; state->overload++, state->step = 0, state->profile = -1) {
        alarm(BLOCKED_SECONDS);
        tffi_value described = describe_current();
        run_overload(described.items[0]);
        tffi_release(&described);
        state->accepted += state->profile >= 0;
    }
    _exit(EXIT_SUCCESS);
}

/* Runs a worker until it ends. False once all calls are made. */
static bool worker_died(void) {
    state->problem = "the worker was killed";
    state->signal = 0;
    fflush(NULL);
    int status = 0;
    pid_t worker = fork();
    if (worker == 0)
        work();
    if (worker < 0 || waitpid(worker, &status, 0) != worker)
        abort();
    return status != 0;
}

static void report(FILE *out, const char *problem) {
    trial call;
    tffi_value described = describe_current();
    make_trial(described.items[0], &call);
    fprintf(out, "%s\t%s\t%s(", problem, state->signal ? strsignal(state->signal) : "", name);
    arguments_print(out, &call);
    fputs(")\n", out);
    tffi_scope_close(cx, NULL);
    tffi_release(&described);
}

/* A kernel that corrupts memory and returns leaves the crash to torchffi's frames. */
static bool is_own_fault(void) {
    if (!state->problem || !state->signal ||
        strcmp(field(ops.items[state->overload], "path").text, "c") == 0)
        return state->problem != NULL;
    progress before = *state;
    state->without_kernel = true;
    bool died = worker_died();
    *state = before;
    return died;
}

/* Whether a line of the file is the current op's name, without its overload. */
static bool is_in_baseline(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    const char *op = field(ops.items[state->overload], "name").text;
    size_t length = strcspn(op, ".");
    bool is_listed = false;
    for (char line[sizeof name]; !is_listed && fgets(line, sizeof line, file);)
        is_listed = strcspn(line, "\n") == length && strncmp(line, op, length) == 0;
    fclose(file);
    return is_listed;
}

typedef enum { OWN_FAULT, NEW_CRASH, KNOWN_CRASH, STALL, VERDICTS } verdict;

static verdict judge(const char *baseline) {
    if (is_own_fault())
        return OWN_FAULT;
    if (state->signal == SIGPROF || state->signal == SIGALRM)
        return STALL;
    return is_in_baseline(baseline) ? KNOWN_CRASH : NEW_CRASH;
}

int main(int argc, char **argv) {
    static const char *const labels[] = {
        [NEW_CRASH] = "new crash", [KNOWN_CRASH] = "known crash", [STALL] = "stall"};
    state = mmap(NULL, sizeof *state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cx = tffi_context_new();
    if (argc < 2 || state == MAP_FAILED || !cx)
        return EXIT_FAILURE;
    state->profile = -1;
    for (int i = 3; i < argc; i++)
        ask("torchffi::load_plugin", TFFI_ITEMS(tffi_string(argv[i])));
    ops = ask("torchffi::ops", TFFI_ITEMS(tffi_string(argc > 2 ? argv[2] : "*")));
    backtrace((void *[1]){NULL}, 1); /* loads the unwinder, which a signal handler can't */

    /* An earlier call may be to blame, so a death counts only if a new worker repeats it. */
    int counts[VERDICTS] = {0};
    for (int64_t overload = -1, step = -1; worker_died();) {
        if (state->overload == overload && state->step == step) {
            verdict found = judge(argv[1]);
            report(found == OWN_FAULT || found == NEW_CRASH ? stderr : stdout,
                   found == OWN_FAULT ? state->problem : labels[found]);
            counts[found]++;
            state->step++;
        } else {
            overload = state->overload;
            step = state->step;
        }
    }
    fprintf(stderr, "sweep: %lld calls of %lld overloads, of which %lld took a plausible one\n",
            (long long)state->calls, (long long)ops.count, (long long)state->accepted);
    fprintf(stderr, "%d faults in torchffi; in libtorch, %d new crashes, %d known, and %d stalls\n",
            counts[OWN_FAULT], counts[NEW_CRASH], counts[KNOWN_CRASH], counts[STALL]);
    if (counts[NEW_CRASH])
        fprintf(stderr, "Have the runtime refuse those calls, or add their ops to %s\n", argv[1]);
    tffi_context_free(cx);
    return counts[OWN_FAULT] || counts[NEW_CRASH] || !state->calls ? EXIT_FAILURE : EXIT_SUCCESS;
}
