# The binding's tests. Arguments choose some of the files: julia runtests.jl cases indexing
# The sweep runs only when it is named, and is quickest with --compile=min.

using LinearAlgebra
using Random
using Statistics
using Test
using TorchFFI

# Most of this code runs once for each mix of types, and is quicker to interpret than to compile.
Base.Experimental.@compiler_options compile = min infer = false

const CHECKOUT = normpath(@__DIR__, "..", "..", "..")

"Julia as a new process, as a user runs it."
julia(arguments::Cmd) = `$(Base.julia_cmd()) --startup-file=no $arguments`

"What `f` gives, or the exception that it throws."
outcome(f) = try f() catch exception; exception end

"Whether a tensor, or a number, is what Julia's own arrays gave: size, type and values."
function agrees(actual, expected)
    actual isa Tensor || return typeof(actual) == typeof(expected) && isequal(actual, expected)
    eltype(actual) == eltype(expected) && size(actual) == size(expected) || return false
    close(x, y) = x == y || x isa Union{AbstractFloat,Complex} && isapprox(x, y; nans=true)
    return all(close(x, y) for (x, y) in zip(vec(Array(actual)), expected))
end

function live_handles()
    GC.gc()
    GC.gc()
    return torch.live_handles()
end

const FILES = ["abi", "cases", "calls", "arrays", "copies", "indexing", "aliasing", "dots",
               "edge_cases", "gradients", "dicts", "training", "tasks", "processes", "manual"]

@testset verbose = true "TorchFFI" begin
    @testset "$file" for file in (isempty(ARGS) ? FILES : ARGS)
        include("$file.jl")
    end
    @testset "no handle or root is left" begin
        @test live_handles() == 0
        @test @lock TorchFFI.ROOTS isempty(TorchFFI.ROOTS[])
    end
end
