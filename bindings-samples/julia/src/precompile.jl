# Compiles the common paths with the package, without starting libtorch.

for args in ((), (Tensor,), (Tensor, Tensor), (Tensor, Tensor, Tensor), (Tensor, Int),
             (Tensor, Int, Int), (Tensor, Float64), (Tensor, Vector{Int}), (Int,), (Int, Int),
             (String,))
    precompile(Tuple{Op,args...})
    precompile(call_op, (String, args...))
    precompile(Tuple{BoundOp{Tensor},args[2:end]...})
end

for T in (Float32, Float64, Int64), rank in 1:2
    precompile(Tensor, (Array{T,rank},))
    precompile(read_array, (Tensor, T, Dims{rank}))
end

for f in (+, -, *)
    precompile(f, (Tensor, Tensor))
end

for f in (sum, maximum, norm, adjoint, vec, copy, elements, log, sqrt, exp)
    precompile(f, (Tensor,))
end

precompile(call_optimizer, (Op, NamedTuple, Vector{Any}))
precompile(call_mirrored, (Op, NamedTuple, Vector{Any}))
precompile(find_method, (Symbol,))
precompile(joined, (Vector{Any}, Int))
precompile(mapped, (Function, Vector{Any}))
precompile(replayed, (Tape, Tensor, Vector{Traced{Float64}}, Type{Traced{Float64}}))
precompile(Array, (Tensor,))
precompile(getindex, (Tensor,))
precompile(gathered, (Tensor, Vector{Any}))
precompile(promoted, (Function, Vector{Any}))
precompile(Promotion, (Function, Vector{Any}))
precompile(show, (IOContext{Base.TTY}, Tensor))
precompile(callback, (Function,))
precompile(run_callback, (Ptr{Cvoid}, Ptr{Cvoid}, Ptr{Value}, Int64, Ptr{Value}))
