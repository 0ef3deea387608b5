// Storages: the memory behind tensors, and a way to keep it where it is.
#include <mutex>
#include <unordered_map>

#include "bridge/bridge.hpp"

namespace bridge {
namespace {

// Growing a storage frees its old memory, so it can't grow while it has an anchor.
class Anchor {
  public:
    explicit Anchor(c10::Storage anchored) : storage(std::move(anchored)) {
        const std::scoped_lock lock(ledger().mutex);
        c10::StorageImpl *impl = storage.unsafeGetStorageImpl();
        if ((impl->resizable() && impl->nbytes() > 0) || ledger().counts.contains(impl)) {
            ledger().counts[impl]++;
            impl->set_resizable(false);
            counted = true;
        }
    }
    Anchor(const Anchor &) = delete;
    Anchor &operator=(const Anchor &) = delete;

    ~Anchor() {
        const std::scoped_lock lock(ledger().mutex);
        c10::StorageImpl *impl = storage.unsafeGetStorageImpl();
        if (counted && --ledger().counts[impl] == 0) {
            ledger().counts.erase(impl);
            impl->set_resizable(true);
        }
    }

  private:
    // The anchors of each storage that could grow without them.
    struct Ledger {
        std::mutex mutex;
        std::unordered_map<const c10::StorageImpl *, int64_t> counts;
    };
    static Ledger &ledger() {
        static auto &ledger = *new Ledger; // never freed: anchors outlive static destructors
        return ledger;
    }

    c10::Storage storage;
    bool counted = false;
};

const tffi_class anchor_class = {"Anchor", destroy<Anchor>};

tffi_value anchor(tffi_job *job, const tffi_value *args) {
    return job->api->object_new(job, &anchor_class, new Anchor(to_tensor(job, args[0]).storage()));
}

tffi_value storage(tffi_job *job, const tffi_value *args) {
    return from_ivalue(job, to_tensor(job, args[0]).storage());
}

const tffi_op_def storage_ops[] = {
    {"torchffi::storage(Tensor self) -> Storage", storage,
     "The storage that a tensor is a view of."},
    {"torchffi::_anchor(Tensor self) -> Anchor", anchor,
     "Keeps a tensor's memory alive and in its place, until the result is released.", nullptr,
     nullptr, TFFI_OP_QUICK},
    {},
};
const Ops storage_entry(storage_ops);

} // namespace
} // namespace bridge
