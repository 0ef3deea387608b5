# Tensors and objects: the Julia values that own a handle of the runtime.

"""
Something that lives in the runtime. The handle is typed as a pointer because Julia nulls pointers
when it precompiles them, so that a stored one can't name another process's tensor.
"""
abstract type Handle end

"""
    Tensor(array; dtype=nothing, device=nothing, requires_grad=false)

A libtorch tensor with the array's elements at the same indices. It shares a strided array's memory,
and keeps it alive, unless a stride is negative or another `dtype` or `device` is asked for.
`Array(tensor)` copies the elements back.
"""
mutable struct Tensor <: Handle
    const handle::Ptr{Cvoid}
    global new_tensor(handle::UInt64)::Tensor = new(handle)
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
Base.finalize(owner::Handle)::Nothing = release(Value(owner))
