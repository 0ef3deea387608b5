/* Reads what torch.save wrote before PyTorch 1.6: five pickles in a row, and then the storages,
 * each as its count of elements in 8 bytes and those elements. */
#include "formats.h"
#include "pickle.h"

enum { MAGIC_NUMBER, VERSION, SYSTEM, VALUE, KEYS, PICKLE_COUNT };
enum { ONLY_VERSION = 1001, COUNT_SIZE = 8 };

typedef struct legacy_file {
    const io_source *source;
    lookup *sizes, *counts, *offsets; /* of the storages, by key */
} legacy_file;

/* The storages don't state their element size. The value's pickle does. */
static void locate_storages(tffi_job *job, legacy_file *file, const pickle *pickles) {
    const io_vector *ids = &pickles[VALUE].storages, *keys = &pickles[KEYS].root->items;
    pickle_storage storage;
    for (int64_t i = 0; i < ids->count && pickle_identify(job, pickle_item(ids, i), &storage);
         i++) {
        lookup_set(job, &file->sizes, storage.key, storage.size);
        lookup_set(job, &file->counts, storage.key, storage.count);
    }
    int64_t offset = pickles[KEYS].end;
    for (int64_t i = 0; i < keys->count && !job->status; i++) {
        tffi_value key = pickle_item(keys, i)->value;
        int64_t size = key.kind == TFFI_STRING ? lookup_find(file->sizes, key) : -1, count = 0;
        if (size < 0 || lookup_find(file->offsets, key) >= 0)
            IO_CORRUPT(job, "its list of storages doesn't match its tensors");
        else if (io_source_read(job, file->source, offset, COUNT_SIZE, &count) &&
                 count != lookup_find(file->counts, key))
            IO_CORRUPT(job, "storage %.*s has %ld elements, and its tensors declare %ld",
                       IO_TEXT(key), count, lookup_find(file->counts, key));
        else if (io_source_holds(job, file->source, offset + COUNT_SIZE, size)) {
            lookup_set(job, &file->offsets, key, offset + COUNT_SIZE);
            offset += COUNT_SIZE + size;
        }
    }
}

static tffi_value fetch_storage(tffi_job *job, void *data, const pickle_storage *storage) {
    const legacy_file *file = data;
    int64_t offset = lookup_find(file->offsets, storage->key);
    if (offset < 0 || storage->size != lookup_find(file->sizes, storage->key))
        return IO_CORRUPT(job, "storage %.*s is missing, or has two sizes", IO_TEXT(storage->key));
    return io_source_tensor(job, file->source, offset, storage->dtype,
                            tffi_list(TFFI_ITEMS(tffi_int(storage->count))), 0);
}

/* The elements are little-endian, whatever the pickle about the saving system says. */
tffi_value legacy_read(tffi_job *job, const io_source *source) {
    pickle pickles[PICKLE_COUNT];
    for (int i = 0; i < PICKLE_COUNT; i++)
        pickles[i] = pickle_parse(job, source, i ? pickles[i - 1].end : 0);
    legacy_file file = {source, io_lookup_new(job), io_lookup_new(job), io_lookup_new(job)};
    if (job->status)
        return tffi_none();
    if (pickles[VERSION].root->value.integer != ONLY_VERSION)
        return IO_CORRUPT(job, "its format's version is not %d", ONLY_VERSION);
    locate_storages(job, &file, pickles);
    return pickle_evaluate(job, pickles[VALUE].root, source, fetch_storage, &file);
}
