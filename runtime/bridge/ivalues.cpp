// Conversions between the runtime's values and libtorch's IValues.
#include <ATen/core/jit_type.h>

#include "bridge/table.hpp"

namespace bridge {
namespace {

constexpr int max_nesting = 64;

// Each holds an IValue. The runtime matches a parameter's type against these names.
const tffi_class generator_class = {"Generator", destroy<c10::IValue>};
const tffi_class storage_class = {"Storage", destroy<c10::IValue>};
const tffi_class stream_class = {"Stream", destroy<c10::IValue>};
const tffi_class object_class = {"Object", destroy<c10::IValue>};

// ---- Into IValues -------------------------------------------------------------------------------

[[noreturn]] void refuse(const std::string &given, const c10::TypePtr &type) {
    throw Failure(TFFI_ERROR_TYPE, "expected " + type->repr_str() + ", but got " + given);
}

c10::IValue to_held(tffi_job *job, const tffi_value &value, const c10::TypePtr &type) {
    const tffi_class *held = host->class_of(job, &value);
    check(job);
    if (held->destroy != destroy<c10::IValue>)
        refuse(held->name, type);
    return to_object<c10::IValue>(job, value, *held);
}

// The narrowest type for items whose declared type is a type variable. A tensor's own type holds
// its shape, and a list of that is no List[Tensor] to TorchScript.
c10::TypePtr type_for(const c10::TypePtr &declared, const std::vector<c10::IValue> &items) {
    if (declared->kind() != c10::TypeKind::VarType)
        return declared;
    std::optional<c10::TypePtr> common;
    for (const c10::IValue &item : items) {
        const c10::TypePtr own = c10::unshapedType(item.type());
        common = common ? c10::unifyTypes(*common, own) : own;
        if (!common)
            break;
    }
    return common.value_or(c10::AnyType::get());
}

std::vector<c10::IValue> to_items(tffi_job *job, const tffi_value &value, int64_t first,
                                  int64_t step, const c10::TypePtr &type) {
    std::vector<c10::IValue> items;
    items.reserve(value.count / step);
    for (int64_t i = first; i < value.count; i += step)
        items.push_back(to_ivalue(job, value.items[i], type));
    return items;
}

const c10::TypePtr &inferred() {
    static const c10::TypePtr type = c10::VarType::create("t");
    return type;
}

c10::IValue to_dict(tffi_job *job, const tffi_value &value, const c10::TypePtr &type) {
    const auto *declared = type->castRaw<c10::DictType>();
    const c10::TypePtr key_type = declared ? declared->getKeyType() : inferred();
    const c10::TypePtr item_type = declared ? declared->getValueType() : inferred();
    std::vector<c10::IValue> keys, items;
    if (value.kind == TFFI_DICT) {
        keys = to_items(job, value, 0, 2, key_type);
        items = to_items(job, value, 1, 2, item_type);
    } else {
        items = to_items(job, value, 0, 1, item_type);
        for (int64_t i = 0; i < value.count; i++) {
            if (!value.items[i].name || key_type->kind() != c10::TypeKind::StringType)
                refuse("a list", type);
            keys.emplace_back(value.items[i].name);
        }
    }
    c10::impl::GenericDict dict(type_for(key_type, keys), type_for(item_type, items));
    for (size_t i = 0; i < keys.size(); i++)
        dict.insert_or_assign(std::move(keys[i]), std::move(items[i]));
    return dict;
}

c10::IValue to_sequence(tffi_job *job, const tffi_value &value, const c10::TypePtr &type) {
    if (const auto tuple = type->cast<c10::TupleType>()) {
        if (tuple->elements().size() != size_t(value.count))
            refuse(std::to_string(value.count) + " items", type);
        std::vector<c10::IValue> items;
        for (int64_t i = 0; i < value.count; i++)
            items.push_back(to_ivalue(job, value.items[i], tuple->elements()[i]));
        return c10::ivalue::Tuple::createNamed(std::move(items), tuple);
    }
    const auto *declared = type->castRaw<c10::ListType>();
    const c10::TypePtr item_type = declared ? declared->getElementType() : inferred();
    auto items = to_items(job, value, 0, 1, item_type);
    if (!declared && value.flags & TFFI_TUPLE)
        return c10::ivalue::Tuple::create(std::move(items));
    c10::impl::GenericList list(type_for(item_type, items));
    list.reserve(items.size());
    for (auto &item : items)
        list.push_back(std::move(item));
    return list;
}

c10::IValue widen(const c10::Scalar &number, c10::TypeKind wanted) {
    if (wanted == c10::TypeKind::FloatType)
        return number.toDouble();
    if (wanted == c10::TypeKind::ComplexType)
        return number.toComplexDouble();
    return number;
}

c10::IValue convert(tffi_job *job, const tffi_value &value, const c10::TypePtr &type) {
    switch (value.kind) {
    case TFFI_NONE:
        return {};
    case TFFI_INT:
    case TFFI_UINT:
    case TFFI_FLOAT:
        return widen(to_scalar(value), type->kind());
    case TFFI_BOOL:
    case TFFI_COMPLEX:
        return to_scalar(value);
    case TFFI_STRING:
    case TFFI_BYTES:
        return type->kind() == c10::TypeKind::DeviceObjType
                   ? c10::IValue(c10::Device(to_string(value)))
                   : c10::IValue(to_string(value));
    case TFFI_TENSOR:
        return to_tensor(job, value);
    case TFFI_OBJECT:
        return to_held(job, value, type);
    case TFFI_LIST:
        return type->kind() == c10::TypeKind::DictType ? to_dict(job, value, type)
                                                       : to_sequence(job, value, type);
    case TFFI_DICT:
        return to_dict(job, value, type);
    case TFFI_DEVICE:
        return to_device(value.integer);
    case TFFI_DTYPE:
    case TFFI_LAYOUT:
    case TFFI_MEMORY_FORMAT:
        return value.integer;
    default:
        refuse("a slice or an ellipsis", type);
    }
}

// From libtorch 2.9 an IValue can hold a number above INT64_MAX, which isScalar overlooks.
template <class Value> bool is_number(const Value &value) {
    if constexpr (requires { value.isUnsigned(); })
        return value.isScalar() || value.isUnsigned();
    return value.isScalar();
}

bool fits(const c10::IValue &value, const c10::TypePtr &type) {
    switch (type->kind()) {
    case c10::TypeKind::TensorType:
        return value.isTensor();
    case c10::TypeKind::ListType:
        return value.isList();
    case c10::TypeKind::NumberType:
        return is_number(value);
    case c10::TypeKind::IntType:
    case c10::TypeKind::SymIntType:
    case c10::TypeKind::QSchemeType:
        return value.isInt();
    case c10::TypeKind::VarType:
        return true;
    default:
        return value.type()->isSubtypeOf(*type);
    }
}

// For a value that is none of a union's members as it stands, such as an empty list.
c10::IValue to_first_member(tffi_job *job, const tffi_value &value, const c10::TypePtr &type,
                            const std::string &given) {
    for (const c10::TypePtr &member : type->containedTypes()) {
        try {
            return to_ivalue(job, value, member);
        } catch (const Failure &failure) {
            if (failure.status != TFFI_ERROR_TYPE)
                throw;
        }
    }
    refuse(given, type);
}

// ---- Out of IValues ---------------------------------------------------------------------------

tffi_value from_nested(tffi_job *job, const c10::IValue &value, int depth);

tffi_value from_items(tffi_job *job, c10::ArrayRef<c10::IValue> items, int depth) {
    const tffi_value list = make_list(job, items.size());
    for (size_t i = 0; i < items.size(); i++)
        list.items[i] = from_nested(job, items[i], depth + 1);
    return list;
}

tffi_value from_tuple(tffi_job *job, const c10::ivalue::Tuple &tuple, int depth) {
    tffi_value list = from_items(job, tuple.elements(), depth);
    list.flags = TFFI_TUPLE;
    if (const auto &fields = tuple.type()->schema())
        for (int64_t i = 0; i < list.count; i++)
            list.items[i].name = from_string(job, fields->arguments().at(i).name()).text;
    return list;
}

tffi_value from_dict(tffi_job *job, const c10::impl::GenericDict &dict, int depth) {
    tffi_value list = make_list(job, 2 * dict.size());
    tffi_value *item = list.items;
    for (const auto &entry : dict) {
        *item++ = from_nested(job, entry.key(), depth + 1);
        *item++ = from_nested(job, entry.value(), depth + 1);
    }
    list.kind = TFFI_DICT;
    return list;
}

tffi_value from_nested(tffi_job *job, const c10::IValue &value, int depth) {
    if (depth > max_nesting)
        throw Failure(TFFI_ERROR_LIMIT, "a result is nested more than 64 deep");
    if (value.isTensor())
        return from_tensor(job, value.toTensor());
    if (value.isNone())
        return tffi_none();
    if (is_number(value))
        return from_scalar(value.toScalar());
    if (value.isString())
        return from_string(job, value.toStringRef());
    if (value.isDevice())
        return host->code(job, TFFI_DEVICE, from_device(value.toDevice()));
    if (value.isList())
        return from_items(job, value.toListRef(), depth);
    if (value.isTuple())
        return from_tuple(job, value.toTupleRef(), depth);
    if (value.isGenericDict())
        return from_dict(job, value.toGenericDict(), depth);
    const tffi_class &type = value.isGenerator() ? generator_class
                             : value.isStorage() ? storage_class
                             : value.isStream()  ? stream_class
                                                 : object_class;
    return job->api->object_new(job, &type, new c10::IValue(value));
}

} // namespace

c10::IValue to_ivalue(tffi_job *job, const tffi_value &value, const c10::TypePtr &type) {
    if (const auto *optional = type->castRaw<c10::OptionalType>())
        return value.kind == TFFI_NONE ? c10::IValue()
                                       : to_ivalue(job, value, optional->getElementType());
    c10::IValue converted = convert(job, value, type);
    if (fits(converted, type))
        return converted;
    const std::string given = c10::unshapedType(converted.type())->repr_str();
    if (type->kind() != c10::TypeKind::UnionType)
        refuse(given, type);
    return to_first_member(job, value, type, given);
}

tffi_value from_ivalue(tffi_job *job, const c10::IValue &value) {
    return from_nested(job, value, 0);
}

} // namespace bridge
