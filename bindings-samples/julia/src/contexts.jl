# Each task's context, and the blocks that change its index base and modes.

mutable struct Context
    const pointer::Ptr{Cvoid}
    failure::Union{Nothing,Pair{String,Any}}  # a callback's exception, with the message it gave
end

"The settings of the enclosing blocks, outermost first. Tasks spawned inside start with them."
const INHERITED = ScopedValue(Pair{Setting,Int64}[QUEUE_DELETERS => 1, INDEX_BASE => 1])

@inline function context()::Context
    found = get(task_local_storage(), :torchffi_context, nothing)
    return found === nothing ? new_context() : found::Context
end

@noinline function new_context()::Context
    cx = Context(@ccall(LIBRARY.tffi_context_new()::Ptr{Cvoid}), nothing)
    cx.pointer == C_NULL && throw(OutOfMemoryError())
    finalizer(cx) do cx
        IS_EXITING[] || @ccall LIBRARY.tffi_context_free(cx.pointer::Ptr{Cvoid})::Cvoid
    end
    collector = @cfunction(collect_garbage, Cvoid, (Int32,))
    @ccall LIBRARY.tffi_context_set_collector(cx.pointer::Ptr{Cvoid}, collector::Ptr{Cvoid})::Int32
    for (setting, value) in INHERITED[]
        cx[setting] = value
    end
    return task_local_storage(:torchffi_context, cx)
end

Base.getindex(cx::Context, setting::Setting)::Int64 =
    @ccall LIBRARY.tffi_context_get(cx.pointer::Ptr{Cvoid}, setting::Setting)::Int64

function Base.setindex!(cx::Context, value::Int64, setting::Setting)::Nothing
    status = @ccall LIBRARY.tffi_context_set(cx.pointer::Ptr{Cvoid}, setting::Setting,
                                             value::Int64)::Int32
    status == OK || throw(ArgumentError("$value is no value for $(lowercase(string(setting)))"))
    return nothing
end

"Runs `f` with a setting changed for this task alone. No interrupt can stop its being put back."
function locally(f::F, setting::Setting, value::Int64) where {F}
    cx = context()
    previous = cx[setting]
    return disable_sigint() do
        try
            cx[setting] = value
            return reenable_sigint(() -> f())
        finally
            cx[setting] = previous
        end
    end
end

with_setting(f::F, setting::Setting, value::Integer) where {F} =
    locally(setting, Int64(value)) do
        with(f, INHERITED => push!(copy(INHERITED[]), setting => value))
    end

"""
    index_base(f, base)
    index_base()

Runs `f` with the dimensions and indices of named ops counted from `base`, 0 or 1, or gives the
base in force. Julia's `[` and Base's functions always count from 1.
"""
index_base(f, base::Integer) = with_setting(f, INDEX_BASE, base)
index_base()::Int = context()[INDEX_BASE]

is_recording()::Bool = (cx = context(); cx[GRAD] == 1 && cx[INFERENCE] == 0)

"Runs `f` without recording ops for autograd."
no_grad(f) = with_setting(f, GRAD, 0)

"Runs `f` with ops recorded for autograd, inside `no_grad` too."
enable_grad(f) = with_setting(f, GRAD, 1)

"Runs `f` in libtorch's inference mode, whose results can never enter autograd."
inference_mode(f, enabled::Bool=true) = with_setting(f, INFERENCE, enabled)

"""
    autocast(f, device="cpu"; dtype, enabled=true)

Runs `f` in mixed precision: by default bfloat16 on `"cpu"`, and float16 on `"cuda"`.
"""
function autocast(f, device::Union{AbstractString,Symbol}="cpu"; enabled::Bool=true,
                  dtype::Union{AbstractString,Symbol,Type,Nothing}=nothing)
    code = dtype_code(bare.autocast_dtype(device, dtype)::String)
    setting = startswith(string(device), "cpu") ? AUTOCAST_CPU : AUTOCAST_CUDA
    return with_setting(f, setting, enabled ? code : -1)
end
