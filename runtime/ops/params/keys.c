/* Gives the tensors of a file or dict their paths: flattened, skipped, renamed and prefixed. */
#include <fnmatch.h>
#include <inttypes.h>

#include "ops/io/records.h"
#include "params.h"

/* A caller may have a rule for every key, so rules without wildcards go in hash tables. */
typedef struct collector {
    params_loader *loader;
    tffi_value tensors; /* a dict with room for all */
    tffi_value rename;
    lookup *renamed; /* the first pair of `rename` for each prefix */
    tffi_value globs;
    lookup *skipped;
} collector;

static int64_t count_tensors(tffi_value value) {
    int64_t count = value.kind == TFFI_TENSOR;
    for (int64_t i = 0; inspect_is_container(value) && i < value.count; i++)
        count += count_tensors(value.items[i]);
    return count;
}

/* ---- Rules --------------------------------------------------------------------------------- */

static void index_skips(tffi_job *job, collector *collector, tffi_value skip) {
    collector->globs = inspect_new_list(job, skip.count);
    collector->globs.count = 0;
    for (int64_t i = 0; i < skip.count && !job->status; i++) {
        tffi_value glob = params_join(job, tffi_string(""), skip.items[i]);
        if (strpbrk(glob.text, "*?[\\"))
            collector->globs.items[collector->globs.count++] = glob;
        else
            lookup_set(job, &collector->skipped, glob, i);
    }
}

static bool is_skipped(const collector *collector, tffi_value key) {
    for (int64_t i = 0; i < collector->globs.count; i++)
        if (fnmatch(collector->globs.items[i].text, key.text, 0) == 0)
            return true;
    return lookup_find(collector->skipped, key) >= 0;
}

static void index_renames(tffi_job *job, collector *collector) {
    tffi_value rename = collector->rename;
    bool is_mapping = inspect_is_mapping(rename);
    bool valid = is_mapping || rename.kind == TFFI_NONE || rename.kind == TFFI_OBJECT;
    for (int64_t i = is_mapping ? inspect_count(rename) : 0; valid && i-- > 0;) {
        tffi_value prefix = inspect_key(rename, i);
        valid = prefix.kind == TFFI_STRING && inspect_item(rename, i).kind == TFFI_STRING;
        if (valid)
            lookup_set(job, &collector->renamed, params_trim(prefix), i);
    }
    if (!valid)
        TFFI_FAIL(job, TFFI_ERROR_TYPE, "rename must be a dict of strings, or a Function");
}

/* Of the pairs whose prefix is whole leading parts of the key, the first. -1 if there is none. */
static int64_t find_rename(const collector *collector, tffi_value key) {
    int64_t first = -1;
    for (int64_t end = 0; collector->renamed && end <= key.count; end++) {
        if (end > 0 && end < key.count && key.text[end] != '.')
            continue;
        int64_t pair = lookup_find(collector->renamed, tffi_span(TFFI_STRING, key.text, end));
        if (pair >= 0 && (first < 0 || pair < first))
            first = pair;
    }
    return first;
}

static tffi_value renamed(tffi_job *job, const collector *collector, tffi_value key) {
    if (collector->rename.kind == TFFI_OBJECT) {
        tffi_value answer = job->api->invoke(job, collector->rename, &key, 1);
        if (answer.kind != TFFI_STRING && answer.kind != TFFI_NONE)
            TFFI_FAIL(job, TFFI_ERROR_TYPE, "rename must return a string or None for '%s'",
                      key.text);
        return answer.kind == TFFI_STRING ? answer : key;
    }
    int64_t pair = find_rename(collector, key);
    tffi_value rest;
    return pair >= 0 && params_strip(key, inspect_key(collector->rename, pair), &rest)
               ? params_join(job, inspect_item(collector->rename, pair), rest)
               : key;
}

/* ---- Tensors ------------------------------------------------------------------------------- */

static void gather_tensor(tffi_job *job, collector *collector, tffi_value key, tffi_value tensor) {
    if (is_skipped(collector, key))
        return;
    tffi_value path = params_join(job, collector->loader->prefix, renamed(job, collector, key));
    if (lookup_find(collector->loader->positions, path) >= 0)
        TFFI_FAIL(job, TFFI_ERROR_VALUE, "two keys of the source are named '%s'", path.text);
    lookup_set(job, &collector->loader->positions, path, inspect_count(collector->tensors));
    inspect_put(&collector->tensors, path, tensor);
}

/* Nested dicts give dotted keys, as a training checkpoint's {"model": {"weight": ...}} does. */
static void gather(tffi_job *job, collector *collector, tffi_value key, tffi_value value) {
    value = records_contents(job, value);
    if (value.kind == TFFI_TENSOR)
        gather_tensor(job, collector, key, value);
    bool has_keys = inspect_is_mapping(value);
    for (int64_t i = 0; inspect_is_container(value) && i < inspect_count(value) && !job->status;
         i++) {
        tffi_value item = inspect_item(value, i);
        if (count_tensors(item) == 0 &&
            !records_is_record(item)) /* a record may hide omitted tensors */
            continue;
        tffi_value part = has_keys ? inspect_key(value, i) : tffi_int(i);
        if (part.kind == TFFI_INT)
            part = job->api->format(job, "%" PRId64, part.integer);
        if (part.kind == TFFI_STRING)
            gather(job, collector, params_join(job, key, part), item);
    }
}

void params_gather(tffi_job *job, params_loader *loader, tffi_value source, tffi_value rename,
                   tffi_value skip) {
    collector collector = {.loader = loader, .rename = rename};
    index_renames(job, &collector);
    index_skips(job, &collector, skip);
    if (source.kind == TFFI_STRING || source.kind == TFFI_BYTES)
        source = TFFI_CALL(job, "io::load", source);
    if (!inspect_is_mapping(source))
        TFFI_FAIL(
            job, TFFI_ERROR_TYPE,
            "a loader's source must be a dict of tensors, a file that holds one or a module, or a "
            "Function");
    collector.tensors = inspect_new_dict(job, count_tensors(source));
    gather(job, &collector, tffi_string(""), source);
    loader->tensors = job->api->hold(job, collector.tensors);
    lookup_free(collector.renamed);
    lookup_free(collector.skipped);
}
