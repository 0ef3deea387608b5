# Where the runtime is, and the constants and structs of torchffi.h.

function find_runtime()::String
    query = `pkg-config --variable=pcfiledir torchffi`
    success(query) || error("pkg-config finds no torchffi: install the runtime, and add its " *
                            "lib/pkgconfig folder to PKG_CONFIG_PATH")
    # If this runtime is removed, Julia precompiles the package again, which repeats the search.
    include_dependency(joinpath(readchomp(query), "torchffi.pc"))
    return abspath(readchomp(query), "..", "libtorchffi.so")
end

const LIBRARY = find_runtime()
const ABI_VERSION = 1

@enum Kind::UInt32 begin
    NONE; BOOL; INT; UINT; FLOAT; COMPLEX; STRING; BYTES; TENSOR; OBJECT; LIST; DICT
    DTYPE; DEVICE; LAYOUT; MEMORY_FORMAT; SLICE; ELLIPSIS
end

@enum Setting::Int32 begin
    INDEX_BASE; WHOLE_FLOATS; GRAD; INFERENCE; AUTOCAST_CPU; AUTOCAST_CUDA; BOXED; QUEUE_DELETERS
end

const OK, ERROR_CALLBACK = Int32(0), Int32(15)
const NO_FLAGS, RECEIVER, TUPLE, BORROWED = UInt32.((0, 1, 2, 4))
const WARNED, DRAIN = UInt32.((256, 1024))
const COLUMN_MAJOR, CPU = Int32(1), Int32(0)

"The dtypes that are Julia types, with libtorch's codes."
const ELEMENT_TYPES = Dict{Int32,DataType}(
    0 => UInt8, 1 => Int8, 2 => Int16, 3 => Int32, 4 => Int64, 5 => Float16, 6 => Float32,
    7 => Float64, 8 => ComplexF16, 9 => ComplexF32, 10 => ComplexF64, 11 => Bool, 27 => UInt16,
    28 => UInt32, 29 => UInt64)
const DTYPE_CODES = IdDict{Type,Int32}(type => code for (code, type) in ELEMENT_TYPES)
"A zero of each dtype, since dynamic dispatch is much faster on a value than on a type."
const ZEROS = Dict{Int32,Number}(code => zero(type) for (code, type) in ELEMENT_TYPES)
const INT64, FLOAT32, FLOAT64, BOOLEAN, BFLOAT16, SAME_DTYPE = Int32.((4, 6, 7, 11, 15, -1))

Base.@assume_effects :foldable function dtype_code(@nospecialize(T::Type))::Int32
    haskey(DTYPE_CODES, T) || throw(ArgumentError("libtorch has no dtype for $T"))
    return DTYPE_CODES[T]
end

"`tffi_value`."
struct Value
    kind::Kind
    flags::UInt32
    name::Ptr{UInt8}
    a::UInt64
    b::UInt64
end

Value(kind::Kind=NONE, a::Union{Integer,Ptr}=0, b::Integer=0, flags::UInt32=NO_FLAGS) =
    Value(kind, flags, C_NULL, a isa Ptr ? UInt64(a) : a % UInt64, b % UInt64)

release(value::Value)::Nothing = @ccall LIBRARY.tffi_release(value::Ref{Value})::Cvoid

"`tffi_array`."
struct Description
    size::UInt64
    data::Ptr{Cvoid}
    shape::Ptr{Int64}
    strides::Ptr{Int64}
    rank::Int32
    dtype::Int32
    device::Int32
    layout::Int32
    element_count::Int64
    element_size::Int32
    requires_grad::Bool
    contiguous::Bool
end

Description() = Description(C_NULL, C_NULL, C_NULL, 0, SAME_DTYPE)
Description(data::Ptr, shape::Ptr, strides::Ptr, rank::Int, dtype::Int32) =
    Description(sizeof(Description), data, shape, strides, rank, dtype, 0, 0, 0, 0, false, false)

"""
    TorchError{kind}

A failure of the runtime or of libtorch, with its `message`. The `kind` is one of `:runtime`,
`:unknown_op`, `:type`, `:value`, `:index`, `:not_implemented`, `:linalg`, `:memory`,
`:stale_handle`, `:usage`, `:startup`, `:plugin`, `:file`, `:format`, `:callback` and `:limit`.
"""
struct TorchError{kind} <: Exception
    message::String
end

Base.showerror(io::IO, error::TorchError{kind}) where {kind} =
    print(io, "TorchError{:", kind, "}: ", error.message)

"Takes the message out of a failed call's result."
@noinline function TorchError(status::Int32, result::Value)
    message = result.kind == STRING ? unsafe_string(Ptr{UInt8}(result.a), result.b) : ""
    release(result)
    kind = unsafe_string(@ccall LIBRARY.tffi_status_name(status::Int32)::Cstring)
    return TorchError{Symbol(kind)}(message)
end
