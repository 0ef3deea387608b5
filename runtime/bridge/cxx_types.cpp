// What the compiler knows of the typed entry points' parameters and results, and the constructors
// of those that C can't write by itself.
#include <ATen/core/Generator.h>
#include <ATen/core/IListRef.h>
#include <ATen/core/List.h>

#include <cxxabi.h>

#include "bridge/table.hpp"

namespace bridge {
namespace {

template <class T> struct Payload { using type = T; };
template <class T> struct Payload<std::optional<T>> { using type = T; };
template <class T> struct Payload<c10::OptionalArrayRef<T>> { using type = c10::ArrayRef<T>; };

// The Itanium ABI passes and returns any other class through a pointer.
template <class T>
constexpr bool in_registers = std::is_trivially_copy_constructible_v<T>
    &&std::is_trivially_move_constructible_v<T> &&std::is_trivially_destructible_v<T>;

using OptionalTensors = c10::List<std::optional<at::Tensor>>;

template <class T> void build(tffi_job *job, const tffi_value *value, void *place) try {
    if constexpr (std::is_same_v<T, c10::Scalar>) {
        new (place) T(to_scalar(*value));
    } else if constexpr (std::is_same_v<T, c10::ArrayRef<c10::Scalar>>) {
        auto *scalars =
            static_cast<c10::Scalar *>(job->api->allocate(job, value->count, sizeof(c10::Scalar)));
        check(job);
        for (int64_t i = 0; i < value->count; i++)
            new (&scalars[i]) c10::Scalar(to_scalar(value->items[i]));
        new (place) T(scalars, value->count);
    } else if constexpr (std::is_same_v<T, at::Generator>) {
        new (place) T(to_ivalue(job, *value, c10::GeneratorType::get()).toGenerator());
    } else if constexpr (std::is_same_v<T, c10::IListRef<at::Tensor>>) {
        const auto tensors = *static_cast<at::TensorList *>(place);
        new (place) T(tensors);
    } else if constexpr (std::is_same_v<T, OptionalTensors>) {
        T list;
        list.reserve(value->count);
        for (const at::Tensor &tensor : *static_cast<at::TensorList *>(place))
            list.push_back(tensor.defined() ? std::optional(tensor) : std::nullopt);
        new (place) T(std::move(list));
    } else {
        new (place) T(value->text, value->count);
    }
} catch (...) {
    report_exception(job);
}

template <class T> void destroy_at(void *place) { static_cast<T *>(place)->~T(); }

template <class Parameter, cxx_form form> constexpr cxx_type report(const char *name) {
    using Whole = std::remove_cv_t<std::remove_reference_t<Parameter>>;
    using Value = typename Payload<Whole>::type;
    cxx_type type = {name,
                     form,
                     sizeof(Whole),
                     sizeof(Value),
                     !std::is_same_v<Whole, Value>,
                     std::is_reference_v<Parameter> || !in_registers<Whole>,
                     nullptr,
                     nullptr};
    if constexpr (form == CXX_BUILT || (form == CXX_TENSORS && std::is_reference_v<Parameter>))
        type.build = build<Value>;
    // The others own nothing: tensors are borrowed, and Scalars and SymInts are never symbolic.
    if constexpr (std::is_same_v<Value, at::Generator> || std::is_same_v<Value, OptionalTensors>)
        type.destroy = destroy_at<Whole>;
    return type;
}

#define REPORT(name, form, ...) report<__VA_ARGS__, CXX_##form>(name),
constexpr cxx_type types[] = {CXX_TYPES(REPORT){}};

// The layouts that execute/arguments.c writes and libffi.c reads. Those of another standard library
// or processor send every call down the boxed path.
bool layouts_are_known() {
#if defined(__x86_64__) && defined(__GLIBCXX__)
    static_assert(!in_registers<at::Tensor> && !in_registers<c10::Scalar> &&
                  !in_registers<c10::SymInt>);
    static_assert(sizeof(c10::Scalar) == 32 && sizeof(std::vector<at::Tensor>) == 24);
    const auto holds = [](const auto &object, std::initializer_list<int64_t> words) {
        return std::memcmp(static_cast<const void *>(&object), words.begin(), 8 * words.size()) ==
               0;
    };
    const int64_t item = 0;
    const c10::Device device(c10::kCUDA, 3);
    const std::optional<int64_t> optional(7);
    const std::vector<at::Tensor> vector(2);
    return !in_registers<std::tuple<double, int64_t>> &&
           holds(std::tuple<int64_t, int64_t>(1, 2), {2, 1}) &&
           holds(c10::IntArrayRef(&item, 1), {int64_t(&item), 1}) &&
           holds(vector, {int64_t(vector.data()), int64_t(vector.data() + 2)}) &&
           holds(c10::SymInt(-(int64_t(1) << 62)), {-(int64_t(1) << 62)}) && holds(optional, {7}) &&
           reinterpret_cast<const bool *>(&optional)[8] && std::memcmp(&device, "\1\3", 2) == 0;
#else
    return false;
#endif
}

} // namespace

void fill_cxx_types(bridge_table &table) {
    table.cxx_types = layouts_are_known() ? types : std::end(types) - 1;
    table.demangle = [](const char *symbol) {
        return abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
    };
    table.take_scalar = [](void *place) { return from_scalar(*static_cast<c10::Scalar *>(place)); };
    table.destroy_tensor_vector = destroy_at<std::vector<at::Tensor>>;
}

} // namespace bridge
