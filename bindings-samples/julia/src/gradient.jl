# The gradient of a function, as a value.

"""
    gradient(f, xs...) -> Tuple

The gradient of `f(xs...)`, a real number, with respect to each argument. An argument is a tensor,
an array or a number, whose gradient is a tensor, or else a tuple, vector or dict of arguments,
whose gradient has its structure. No `grad` changes.

A gradient is itself differentiable if it depends on a tensor that autograd records outside `f`.
"""
function gradient(f, xs...)::Tuple
    was_recording, inputs = is_recording(), Tensor[]
    context()[INFERENCE] == 0 || throw(ArgumentError("inference_mode allows no gradient"))
    return enable_grad() do
        arguments = map_leaves(xs) do x
            push!(inputs, as_input(x, was_recording))
            keep_row(x, bare.alias(last(inputs)))  # not a leaf, so its deepcopy has a gradient too
        end
        value = f(arguments...)
        value isa Traced && (value = as_scalar(value))
        value isa Real || value isa Tensor && length(value) == 1 && !is_complex(value) ||
            throw(ArgumentError("gradient needs a real number from f, not a $(summary(value))"))
        found = Any[nothing for _ in inputs]
        if is_recorded(value) && !isempty(inputs)
            create_graph = was_recording && depends_on_more(value, inputs)
            found = ops.autograd.grad([value], inputs; create_graph, allow_unused=true)
        end
        slopes = Iterators.Stateful(zip(found, inputs))
        map_leaves(xs) do _
            slope, input = popfirst!(slopes)
            # Autograd may give one tensor for two inputs, or a view that repeats one number.
            slope === nothing ? zero(input) : copy(slope)
        end
    end
end

map_leaves(f::Function, x::Part) = f(x)
map_leaves(f::Function, xs::Union{Tuple,NamedTuple}) = map(x -> map_leaves(f, x), xs)
map_leaves(f::Function, xs::AbstractArray) = map(x -> map_leaves(f, x), xs)
map_leaves(f::Function, xs::AbstractArray{<:Number}) = f(xs)
map_leaves(f::Function, xs::AbstractDict) =
    OrderedDict{keytype(xs),Any}(key => map_leaves(f, x) for (key, x) in xs)
map_leaves(::Function, x) = throw(ArgumentError(
    "gradient takes tensors, arrays, numbers, and collections of them, not a $(typeof(x))"))

"A tensor of its own in the graph, so that other uses of `x` in the function count as constants."
function as_input(x::Part, was_recording::Bool)::Tensor
    tensor = as_floats(x isa Tensor ? x : copy(Tensor(x)))
    was_recording && is_recorded(tensor) && return bare.alias(tensor)
    return bare.requires_grad_(bare.is_inference(tensor) ? copy(tensor) : detach(tensor))
end

function depends_on_more(value::Tensor, inputs::Vector{Tensor})::Bool
    identity_of = ops.autograd._identity
    return !issubset(map(identity_of, ops.autograd.leaves(value)), map(identity_of, inputs))
end
