/* Weight files through the C ABI: what hosts without dicts give, and saves that fail. */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static char folder[] = "/tmp/torchffi weights é XXXXXX";

/* Counts the files in the working folder, and removes them if asked. */
static int sweep(bool removing) {
    int count = 0;
    DIR *listing = opendir(".");
    cr_assert_not_null(listing);
    for (struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_type != DT_DIR)
            count += !removing || unlink(entry->d_name) == 0;
    closedir(listing);
    return count;
}

static void start(void) {
    support_start();
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void finish(void) {
    sweep(true);
    rmdir(folder);
    support_finish();
}

TestSuite(weights, .init = start, .fini = finish, .timeout = 300);

#define DICT(...) tffi_span(TFFI_DICT, TFFI_ITEMS(__VA_ARGS__))
#define WEIGHTS(tensor) DICT(tffi_string("w"), tensor)

static const char *const names[] = {"a.pt", "a.safetensors"};

Test(weights, named_lists_come_back_as_dicts) {
    tffi_value state = DICT(tffi_int(0), tffi_tuple(TFFI_ITEMS(tffi_float(0.5), tffi_none())));
    tffi_value model = LIST(tffi_named("w", FLOATS(1, 2)));
    CALL("io::save", LIST(tffi_named("model", model), tffi_named("state", state)),
         tffi_string("a.pt"));
    tffi_value loaded = CALL("io::load", tffi_string("a.pt"));
    cr_assert(loaded.kind == TFFI_DICT && loaded.count == 4);
    cr_assert_str_eq(loaded.items[0].text, "model");
    cr_assert_str_eq(loaded.items[1].items[0].text, "w");
    ASSERT_ELEMENTS(loaded.items[1].items[1], 1, 2);
    const tffi_value *pair = loaded.items[3].items;
    cr_assert(pair[0].kind == TFFI_INT && pair[1].flags & TFFI_TUPLE);
    cr_assert(pair[1].items[0].real == 0.5 && pair[1].items[1].kind == TFFI_NONE);

    tffi_value bytes =
        CALL("io::save_bytes", model, tffi_named("format", tffi_string("safetensors")));
    ASSERT_ELEMENTS(CALL("io::load", bytes).items[1], 1, 2);
}

/* Hosts with a collector would otherwise pile up the checkpoints that they have dropped. */
Test(weights, loaded_tensors_count_their_own_share_of_the_live_bytes) {
    tffi_value halves = CALL("chunk", CALL("zeros", tffi_int(1 << 12)), tffi_int(2));
    tffi_value bytes = CALL("io::save_bytes", halves);
    int64_t before = call("torchffi::live_bytes", NULL, 0).integer;
    CALL("io::load", bytes);
    int64_t added = call("torchffi::live_bytes", NULL, 0).integer - before;
    cr_assert(added >= 4 << 12 && added < 6 << 12, "%d bytes were added", (int)added);
}

Test(weights, a_list_as_a_key_is_saved_as_a_tuple) {
    tffi_value one = tffi_int(1);
    tffi_value key = CALL("io::load", CALL("io::save_bytes", DICT(LIST(one), one))).items[0];
    cr_assert(key.flags & TFFI_TUPLE && key.count == 1 && key.items[0].integer == 1);
}

Test(weights, what_would_lose_data_is_refused_and_leaves_no_file) {
    tffi_value w = tffi_named("w", FLOATS(1));
    for (int i = 0; i < 2; i++) {
        tffi_value path = tffi_string(names[i]);
        FAILS(TFFI_ERROR_VALUE, "w is given twice", "io::save", LIST(w, w), path);
        FAILS(TFFI_ERROR_TYPE, "name all of its items", "io::save", LIST(w, FLOATS(2)), path);
        FAILS(TFFI_ERROR_VALUE, "UTF-8", "io::save", LIST(tffi_named("\xff", w)), path);
    }
    tffi_value pt = tffi_string(names[0]), safetensors = tffi_string(names[1]);
    FAILS(TFFI_ERROR_VALUE, "is given twice", "io::save", DICT(w, pt, w, pt), pt);
    FAILS(TFFI_ERROR_TYPE, "can't be a dict", "io::save", DICT(LIST(DICT(pt, pt)), pt), pt);
    FAILS(TFFI_ERROR_TYPE, "w is not a tensor", "io::save", WEIGHTS(LIST(w)), safetensors);
    FAILS(TFFI_ERROR_TYPE, "state_dict", "io::save", call("torchffi::generator", NULL, 0), pt);
    FAILS(TFFI_ERROR_VALUE, "only safetensors has metadata", "io::save", LIST(w), pt,
          tffi_named("metadata", DICT(pt, pt)));
    FAILS(TFFI_ERROR_VALUE, "not npz", "io::save", LIST(w), pt,
          tffi_named("format", tffi_string("npz")));
    cr_assert_eq(sweep(false), 0);
}

Test(weights, a_path_that_is_no_file_is_named) {
    tffi_value weights = WEIGHTS(FLOATS(1));
    cr_assert_eq(mkfifo("pipe", 0600), 0);
    FAILS(TFFI_ERROR_FILE, "pipe: this is not a regular file", "io::load", tffi_string("pipe"));
    FAILS(TFFI_ERROR_FILE, "not a regular file", "io::save", weights, tffi_string("pipe"));
    FAILS(TFFI_ERROR_FILE, "absent: can't open", "io::load", tffi_string("absent"));
    FAILS(TFFI_ERROR_FILE, "absent/a.pt: can't", "io::save", weights, tffi_string("absent/a.pt"));
    FAILS(TFFI_ERROR_FILE, "has no model.safetensors", "io::load", tffi_string(folder));
    FAILS(TFFI_ERROR_VALUE, "NUL", "io::save", weights, tffi_span(TFFI_STRING, "a\0b", 3));
    FAILS(TFFI_ERROR_TYPE, "a path or bytes", "io::load", tffi_int(0));
}

Test(weights, a_save_goes_through_a_link_and_keeps_permissions) {
    CALL("io::save", WEIGHTS(FLOATS(1)), tffi_string("a.pt"));
    cr_assert(chmod("a.pt", 0640) == 0 && symlink("a.pt", "link") == 0);
    CALL("io::save", WEIGHTS(FLOATS(2)), tffi_string("link"));
    ASSERT_ELEMENTS(CALL("io::load", tffi_string("a.pt")).items[1], 2);
    struct stat status;
    cr_assert(stat("a.pt", &status) == 0 && (status.st_mode & 0777) == 0640);
}

Test(weights, a_save_keeps_the_owner_as_far_as_it_may) {
    struct stat before, after;
    CALL("io::save", WEIGHTS(FLOATS(1)), tffi_string("a.pt"));
    cr_assert(chown("a.pt", 1, 1) == 0 || geteuid() != 0);
    cr_assert_eq(stat("a.pt", &before), 0);
    CALL("io::save", WEIGHTS(FLOATS(2)), tffi_string("a.pt"));
    cr_assert_eq(stat("a.pt", &after), 0);
    cr_assert(after.st_uid == before.st_uid && after.st_gid == before.st_gid);
}

Test(weights, a_link_to_no_file_is_followed_and_never_replaced) {
    cr_assert(symlink("next", "latest") == 0 && symlink("a.pt", "next") == 0 &&
              symlink("loop", "loop") == 0);
    CALL("io::save", WEIGHTS(FLOATS(1)), tffi_string("./latest"));
    ASSERT_ELEMENTS(CALL("io::load", tffi_string("a.pt")).items[1], 1);
    FAILS(TFFI_ERROR_FILE, "symbolic links", "io::save", WEIGHTS(FLOATS(1)), tffi_string("loop"));
}

/* Saves in a child whose files can't pass 4 kB, and gives how the child ended. Going past that
 * limit kills it in mid-write, or with the signal ignored fails the write as a full disk would. */
static int save_in_cramped_child(tffi_value weights, const char *path, void (*action)(int)) {
    pid_t child = fork();
    if (child == 0) {
        tffi_value result;
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096});
        signal(SIGXFSZ, action);
        _exit(tffi_call_op(cx, "io::save", TFFI_ITEMS(weights, tffi_string(path)), &result));
    }
    int ending = 0;
    cr_assert_eq(waitpid(child, &ending, 0), child);
    return ending;
}

Test(weights, a_failed_or_killed_save_leaves_the_old_file_whole) {
    tffi_value large = WEIGHTS(CALL("ones", tffi_int(10000)));
    for (int i = 0; i < 2; i++) {
        CALL("io::save", WEIGHTS(FLOATS(1, 2)), tffi_string(names[i]));
        int ending = save_in_cramped_child(large, names[i], SIG_IGN);
        cr_assert(WIFEXITED(ending) && WEXITSTATUS(ending) == TFFI_ERROR_FILE);
        cr_assert_eq(sweep(false), 1, "a failed save leaves no draft");
        ending = save_in_cramped_child(large, names[i], SIG_DFL);
        cr_assert(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGXFSZ);
        ASSERT_ELEMENTS(CALL("io::load", tffi_string(names[i])).items[1], 1, 2);
        sweep(true);
    }
}
