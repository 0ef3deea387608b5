/* Finds the torchvision that belongs to the libtorch in use, and opens its two libraries. */
#include "torchvision.h"

#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A string field of torchffi::build_info. */
static const char *build_field(tffi_job *job, const char *name) {
    tffi_value info = job->api->call(job, "torchffi::build_info", NULL, 0);
    for (int64_t i = 0; i < info.count; i++)
        if (strcmp(info.items[i].name, name) == 0)
            return info.items[i].text;
    TFFI_FAIL(job, TFFI_ERROR_PLUGIN, "torchffi::build_info has no field %s", name);
    return "";
}

/* The real path of the first match of `pattern` under `folder`, or null. */
static const char *first_match(tffi_job *job, const char *folder, const char *pattern) {
    char *escaped = job->api->allocate(job, (int64_t)strlen(folder) + 1, 2);
    for (char *end = escaped; end && *folder; folder++) {
        if (strchr("*?[\\", *folder))
            *end++ = '\\';
        *end++ = *folder;
    }
    char *path = job->api->allocate(job, PATH_MAX, 1);
    pattern = job->api->format(job, "%s/%s", escaped ? escaped : "", pattern).text;
    glob_t matches;
    if (job->status || glob(pattern, 0, NULL, &matches) != 0)
        return NULL;
    path = realpath(matches.gl_pathv[0], path);
    globfree(&matches);
    return path;
}

/* A wheel keeps libtorch in site-packages/torch/lib, and conda in the environment's lib. */
static const char *find_package(tffi_job *job) {
    const char *chosen = getenv("TORCHFFI_TORCHVISION");
    if (chosen && *chosen)
        return chosen;
    const char *libtorch = build_field(job, "libtorch");
    const char *folder = first_match(job, libtorch, "python3*/site-packages/torchvision");
    if (!folder && first_match(job, libtorch, "../version.py"))
        folder = first_match(job, libtorch, "../../torchvision");
    if (!folder)
        TFFI_FAIL(job, TFFI_ERROR_PLUGIN,
                  "torchvision is not installed beside the libtorch in %s: install it there, or "
                  "set TORCHFFI_TORCHVISION to its package folder",
                  libtorch);
    return folder;
}

/* Whether libtorch's `version` meets a line such as "Requires-Dist: torch (==2.4.1)". Patch
 * releases keep the ABI, so only the first two numbers count. */
static bool satisfies(const char *version, const char *requirement) {
    const char *wanted = strpbrk(requirement, "0123456789");
    if (!wanted)
        return true;
    char *wanted_rest, *rest;
    long order = strtol(version, &rest, 10) - strtol(wanted, &wanted_rest, 10);
    if (order == 0 && *rest == '.' && *wanted_rest == '.')
        order = strtol(rest + 1, NULL, 10) - strtol(wanted_rest + 1, NULL, 10);
    return strstr(requirement, "==") ? order == 0 : order >= 0;
}

/* A wheel's metadata says which torch it was made for. With another it may crash later. */
static void check_version(tffi_job *job, const char *folder) {
    static const char prefix[] = "Requires-Dist: torch";
    const char *version = build_field(job, "libtorch_version");
    const char *path = first_match(job, folder, "../torchvision-*.dist-info/METADATA");
    FILE *metadata = path ? fopen(path, "re") : NULL;
    if (!metadata)
        return;
    for (char line[256]; fgets(line, sizeof line, metadata);) {
        const char *rest = line + strlen(prefix);
        if (strncmp(line, prefix, strlen(prefix)) != 0 || !strchr(" (=>", *rest))
            continue;
        if (!satisfies(version, rest))
            TFFI_FAIL(job, TFFI_ERROR_PLUGIN,
                      "the torchvision in %s was made for torch%.*s, but libtorch %s is in use",
                      folder, (int)strcspn(rest, "\r\n"), rest, version);
    }
    (void)fclose(metadata);
}

/* Releases from 0.29 on call their libraries STEM_stable.so. */
static void open_library(tffi_job *job, const char *folder, const char *stem) {
    const char *version = build_field(job, "libtorch_version");
    const char *stable = job->api->format(job, "%s/%s_stable.so", folder, stem).text;
    const char *plain = job->api->format(job, "%s/%s.so", folder, stem).text;
    if (job->status)
        return;
    job->api->open_library(job, access(stable, F_OK) == 0 ? stable : plain);
    if (job->status) {
        tffi_value cause = job->api->recover(job);
        TFFI_FAIL(job, TFFI_ERROR_PLUGIN, "the torchvision in %s doesn't load with libtorch %s: %s",
                  folder, version, cause.text);
    }
}

static bool has_op(tffi_job *job, const char *name) {
    return TFFI_CALL(job, "torchffi::ops", tffi_string(name)).count > 0;
}

static void start(tffi_job *job) {
    /* The host's Python may have imported a torchvision already, from anywhere. */
    if (!has_op(job, "torchvision::nms") || !has_op(job, "image::decode_image")) {
        const char *folder = find_package(job);
        if (!folder)
            return;
        check_version(job, folder);
        open_library(job, folder, "_C");
        open_library(job, folder, "image");
    }
    job->api->extend(job, detection_extras);
    job->api->extend(job, image_extras);
    job->api->define(job, image_ops);
}

TFFI_PLUGIN(start);
