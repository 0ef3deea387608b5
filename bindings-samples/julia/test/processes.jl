# What needs a process of its own: memory, interrupts and exit.

@testset "memory stays flat, and calls allocate only their result" begin
    @test success(pipeline(julia(`$(@__DIR__)/memory.jl`); stdout, stderr))
end

@testset "Julia survives interrupts, and exits cleanly while threads call ops" begin
    errors = IOBuffer()
    @test success(pipeline(julia(`--threads=4 $(@__DIR__)/interrupts.jl`); stdout, stderr=errors))
    @test String(take!(errors)) == ""
end
