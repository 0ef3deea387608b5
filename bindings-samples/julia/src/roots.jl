# Julia values that the runtime points to: shared arrays and callbacks.

const Root = Base.RefValue{Any}
const ROOTS = Base.Lockable(Dict{Ptr{Cvoid},Root}(), Threads.SpinLock())

function unroot(root::Ptr{Cvoid})::Nothing
    @lock ROOTS delete!(ROOTS[], root)
    return nothing
end

"""
An `abi_call` of `f(context, deleter, root, result) -> status` that keeps `value` alive until the
runtime calls `deleter(root)`, or until the call fails.
"""
rooted(f::F, @nospecialize(value)) where {F} = abi_call() do cx, result
    root = Root(value)
    @lock ROOTS ROOTS[][pointer_from_objref(root)] = root
    status = f(cx, @cfunction(unroot, Cvoid, (Ptr{Cvoid},)), pointer_from_objref(root), result)
    status == OK || unroot(pointer_from_objref(root))
    return status
end

"Runs the deleters, which are queued so that none runs on libtorch's threads. Interrupts are off."
function drain()::Nothing
    (@lock ROOTS isempty(ROOTS[])) && return nothing  # so a collection never starts libtorch
    result = Ref(Value())
    @ccall LIBRARY.tffi_call_op(C_NULL::Ptr{Cvoid}, "torchffi::drain"::Cstring, C_NULL::Ptr{Value},
                                0::Int64, result::Ref{Value})::Int32
    return release(result[])
end
