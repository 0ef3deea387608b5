// The probe: a boxed fallback on the dispatch key that libtorch keeps for tests.
#include "probe.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include <sstream>

namespace {

constexpr auto key = c10::DispatchKey::TESTING_ONLY_GenericMode;
std::string arguments_seen, results_given;

// Numbers are in hexadecimal floating point, so that every bit counts.
void write(std::ostream &out, const c10::IValue &value) {
    if (value.isNone() || (value.isTensor() && !value.toTensor().defined())) {
        out << "none";
    } else if (value.isList()) {
        out << "[ ";
        for (const c10::IValue &item : value.toListRef())
            write(out, item);
        out << "]";
    } else if (value.isTensor()) {
        out << "Tensor:" << value.toTensor().numel() + value.toTensor().storage_offset();
    } else if (value.isInt()) {
        out << "int:" << value.toInt();
    } else if (value.isSymInt()) {
        out << "int:" << value.toSymInt().expect_int();
    } else if (value.isDouble()) {
        out << "float:" << value.toDouble();
    } else if (value.isComplexDouble()) {
        out << "complex:" << value.toComplexDouble().real() << ":"
            << value.toComplexDouble().imag();
    } else if (value.isBool()) {
        out << "bool:" << value.toBool();
    } else if (value.isString()) {
        out << "str:" << value.toStringRef();
    } else if (value.isDevice()) {
        out << "Device:" << value.toDevice();
    } else if (value.isGenerator()) {
        out << "Generator:" << value.toGenerator().current_seed();
    } else if (value.isStorage()) {
        out << "Storage:" << value.toStorage().nbytes();
    } else {
        out << "Stream:" << value.toStream().device();
    }
    out << " ";
}

std::string spell(c10::ArrayRef<c10::IValue> values) {
    std::ostringstream out;
    out << std::hexfloat;
    for (const c10::IValue &value : values)
        write(out, value);
    return out.str();
}

// Each serial number gives another value, and some give the undefined tensor.
c10::IValue make_result(const c10::TypePtr &type, int64_t serial) {
    switch (type->kind()) {
    case c10::TypeKind::TensorType:
        return serial % 7 == 0 ? at::Tensor() : at::empty({100 + serial});
    case c10::TypeKind::ListType:
        return std::vector{at::empty({200 + serial}), at::empty({300 + serial})};
    case c10::TypeKind::BoolType:
    case c10::TypeKind::SymBoolType:
        return serial % 2 == 0;
    case c10::TypeKind::IntType:
    case c10::TypeKind::SymIntType:
        return serial % 2 == 0 ? (serial << 40) + serial : -(serial << 40);
    case c10::TypeKind::FloatType:
        return 0.1 * double(serial);
    case c10::TypeKind::NumberType:
        return serial % 2 == 0 ? c10::IValue(c10::complex<double>(0.1, double(serial))) : serial;
    default:
        return serial % 2 + 2; // A dtype or a quantization scheme.
    }
}

// An op that writes to an argument returns that argument.
const c10::IValue *written_argument(const c10::FunctionSchema &schema, const c10::Argument &result,
                                    const torch::jit::Stack &arguments) {
    const c10::AliasInfo *alias = result.alias_info();
    for (size_t i = 0; alias && alias->isWrite() && i < arguments.size(); i++) {
        const c10::AliasInfo *other = schema.arguments()[i].alias_info();
        if (other && other->beforeSets() == alias->beforeSets())
            return &arguments[i];
    }
    return nullptr;
}

void record(const c10::OperatorHandle &op, torch::jit::Stack *stack) {
    const c10::impl::ExcludeDispatchKeyGuard real_kernels(key);
    const c10::FunctionSchema &schema = op.schema();
    const torch::jit::Stack arguments = torch::jit::pop(*stack, schema.arguments().size());
    arguments_seen += c10::toString(op.operator_name()) + " " + spell(arguments);

    // The results change with the arguments, so each round brings others.
    auto serial = int64_t(std::hash<std::string>()(arguments_seen) % 50);
    torch::jit::Stack results;
    for (const c10::Argument &result : schema.returns()) {
        const c10::IValue *written = written_argument(schema, result, arguments);
        results.push_back(written ? *written : make_result(result.real_type(), ++serial));
    }
    results_given += spell(results);
    stack->insert(stack->end(), results.begin(), results.end());
}

} // namespace

void probe_arm(bool armed) {
    static const torch::Library library = [] {
        torch::Library fallback(torch::Library::IMPL, "_", key, __FILE__, __LINE__);
        fallback.fallback(torch::CppFunction::makeFromBoxedFunction<record>());
        return fallback;
    }();
    c10::impl::tls_set_dispatch_key_included(key, armed);
    if (armed) {
        arguments_seen.clear();
        results_given.clear();
    }
}

const char *probe_arguments() { return arguments_seen.c_str(); }

const char *probe_results() { return results_given.c_str(); }
