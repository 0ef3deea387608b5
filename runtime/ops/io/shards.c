/* Reads models as hubs publish them: a folder with one file of weights, or with several shards and
 * a JSON index whose "weight_map" gives each tensor's shard. */
#include <sys/stat.h>

#include "formats.h"
#include "json.h"

tffi_value shards_find_in_folder(tffi_job *job, tffi_value origin) {
    static const char *const names[] = {"model.safetensors", "model.safetensors.index.json",
                                        "pytorch_model.bin", "pytorch_model.bin.index.json"};
    struct stat status;
    const char *folder = origin.kind == TFFI_STRING ? io_path(job, origin) : NULL;
    if (!folder || stat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return origin;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        tffi_value path = job->api->format(job, "%s/%s", folder, names[i]);
        if (job->status || stat(path.text, &status) == 0)
            return path;
    }
    return TFFI_FAIL(job, TFFI_ERROR_FILE, "%s: this folder has no %s, %s or index of shards",
                     folder, names[0], names[2]);
}

typedef struct collector {
    const io_source *index;
    const json_t *weight_map;
    lookup *shards, *names; /* those met so far */
    io_vector pairs;
} collector;

/* An index may be untrusted, so it can only name files in its own folder. */
static tffi_value shard_path(tffi_job *job, const char *index_path, const json_t *shard) {
    const char *name = json_string_value(shard);
    if (strchr(name, '/') || strlen(name) != json_string_length(shard))
        return IO_CORRUPT(job, "its shard %.200s is not a plain file name", name);
    return io_sibling_path(job, index_path, name);
}

/* Adds a shard's tensors, except those that the index assigns to another shard. */
static void gather_shard(tffi_job *job, collector *collector, const json_t *shard) {
    tffi_value path = shard_path(job, collector->index->path, shard);
    if (job->status)
        return;
    tffi_value tensors =
        io_read_source(job, path, collector->index->loading, io_read_weights, NULL);
    if (tensors.kind != TFFI_DICT)
        IO_CORRUPT(job, "its shard %s is not a dict", path.text);
    for (int64_t i = 0; !job->status && i < tensors.count; i += 2) {
        tffi_value name = tensors.items[i];
        if (name.kind != TFFI_STRING) {
            IO_CORRUPT(job, "its shard %s has a key that is not a string", path.text);
            return;
        }
        const json_t *its_shard =
            json_object_getn(collector->weight_map, name.text, (size_t)name.count);
        if ((its_shard && !json_equal(its_shard, shard)) ||
            lookup_find(collector->names, name) >= 0)
            continue;
        lookup_set(job, &collector->names, name, 0);
        IO_APPEND(job, &collector->pairs, name);
        IO_APPEND(job, &collector->pairs, tensors.items[i + 1]);
    }
}

tffi_value shards_read(tffi_job *job, const io_source *index) {
    json_t *root = io_read_json(job, index, 0, (uint64_t)index->size);
    json_t *weight_map = json_object_get(root, "weight_map"), *shard = NULL;
    if (!json_is_object(weight_map))
        return IO_CORRUPT(job, "this is JSON, but not an index of shards: it has no weight_map");
    if (!index->path)
        return IO_CORRUPT(job, "an index of shards must be loaded by its path");

    collector collector = {index, weight_map, io_lookup_new(job), io_lookup_new(job), {0}};
    const char *name = NULL;
    json_object_foreach(weight_map, name, shard) {
        if (!json_is_string(shard))
            return IO_CORRUPT(job, "the shard of %.200s is not a string", name);
        if (lookup_find(collector.shards, IO_JSON_TEXT(shard)) < 0) {
            lookup_set(job, &collector.shards, IO_JSON_TEXT(shard), 0);
            gather_shard(job, &collector, shard);
        }
        if (lookup_find(collector.names, tffi_string(name)) < 0)
            return IO_CORRUPT(job, "%.200s is not in its shard %s", name, json_string_value(shard));
    }
    return tffi_span(TFFI_DICT, collector.pairs.items, collector.pairs.count);
}
