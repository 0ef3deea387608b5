# Tensors and objects: the Julia values that own a handle of the runtime.

"""
A wrapper of one of the runtime's handles. The handle is stored as a pointer because precompilation
sets pointers to null, so a precompiled wrapper can't refer to some other tensor in a new process.
"""
abstract type Handle end

"A copy that stands for a view of `source`. mirrors.jl keeps the two in step."
mutable struct Mirror{T<:Handle}
    const source::T
    const copy::T
    const read::Function        # from the source to the copy's values
    const write::Function       # from the source and the copy to the source's new values
    const records::Bool         # whether autograd was on when it was made
    const is_unversioned::Bool  # whether the source can change without a new version
    source_version::Int
    copy_version::Int
end

"""
    Tensor(array; dtype=nothing, device=nothing, requires_grad=false)

A libtorch tensor with the array's elements at the same indices. It shares a strided array's memory,
and keeps it alive, unless a stride is negative or another `dtype` or `device` is asked for.
A value that `dtype` can't hold is an `InexactError`. `Array(tensor)` copies the elements back.
"""
mutable struct Tensor <: Handle
    const handle::Ptr{Cvoid}
    mirror::Union{Mirror{Tensor},Nothing}  # the mirror whose copy this is a view of
    is_row::Bool                           # a vector's transpose: times a vector, it is a number
    global new_tensor(handle::UInt64)::Tensor = new(handle, nothing, false)
end

"""
    Object{class}

A generator, optimizer, parameter store, model or other object of the runtime. The ops of its
namespace are its methods: `optimizer.step()` is `ops.optim.step(optimizer)`.
"""
mutable struct Object{class} <: Handle
    const handle::Ptr{Cvoid}
end

Value(tensor::Tensor) = Value(TENSOR, getfield(tensor, :handle))
Value(object::Object) = Value(OBJECT, getfield(object, :handle))

"Releases the handle at once. Using it afterwards is an error."
Base.finalize(wrapper::Handle)::Nothing = release(Value(wrapper))
