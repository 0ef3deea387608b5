# What needs a process of its own: memory, interrupts, exit and precompilation.

@testset "memory stays flat, and calls allocate only their result" begin
    @test success(pipeline(julia(`$(@__DIR__)/memory.jl`); stdout, stderr))
end

@testset "Julia survives interrupts, and exits cleanly while threads call ops" begin
    errors = IOBuffer()
    @test success(pipeline(julia(`--threads=4 $(@__DIR__)/interrupts.jl`); stdout, stderr=errors))
    @test String(take!(errors)) == ""
end

@testset "a precompiled package keeps its ops, and none of its handles" begin
    mktempdir() do folder
        write(joinpath(folder, "Stored.jl"), """
            module Stored
            using TorchFFI
            const NEGATE, TENSOR = torch.neg, torch.ones(1)
            end
            """)
        program = """
            pushfirst!(LOAD_PATH, ARGS[1]); pushfirst!(DEPOT_PATH, ARGS[1])
            using TorchFFI
            fresh = torch.ones(1)
            using Stored
            print(Stored.NEGATE(fresh), ", ", Stored.TENSOR)
            """
        printed = read(pipeline(julia(`-e $program $folder`); stderr=devnull), String)
        @test printed == "tensor([-1.]), released Tensor"
    end
end
