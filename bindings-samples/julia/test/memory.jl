# The memory that a process uses with no collection asked for. processes.jl runs this.

using Test
using TorchFFI

function megabytes(field)
    line = only(filter(startswith(field), readlines("/proc/self/status")))
    return parse(Int, split(line)[2]) ÷ 1024
end

function cap_growth(allowed_megabytes)
    RLIMIT_AS, cap = 9, (megabytes("VmSize") + allowed_megabytes) * 2^20
    @test @ccall(setrlimit(RLIMIT_AS::Cint, (cap, cap)::Ref{NTuple{2,Int}})::Cint) == 0
end

function repeat(f, count)
    for _ in 1:count
        f()
    end
end

"The bytes that one call allocates in Julia, once the table of weak references has grown."
function bytes_per_call(f)
    repeat(f, 20_000)
    return minimum(@allocated(repeat(f, 100)) for _ in 1:10) ÷ 100
end

function check_allocations(a, b)
    for f in (() -> a + b, () -> a .* 2, () -> torch.add(a, b; alpha=2), () -> a.view((2, 8)),
              () -> call_op("cat", (a, b)), () -> a.to(; dtype=Float32))
        @test bytes_per_call(f) <= 32
    end
    @test bytes_per_call(() -> a.relu_()) == 0
end

@testset verbose = true "memory" begin
    a, b = torch.ones(4, 4), torch.ones(4, 4)
    check_allocations(a, b)

    @testset "ten million calls and ten thousand failures leave memory flat" begin
        fail() = try a.view(3, 3) catch exception; exception::TorchError end
        repeat(() -> a.t(), 300_000)
        repeat(fail, 100)
        before = megabytes("VmRSS")
        repeat(() -> a.t(), 10_000_000)
        repeat(fail, 10_000)
        @test megabytes("VmRSS") - before < 100
    end

    @testset "dropped results of 256 KB don't pile up, nor grow old" begin
        x, before = torch.ones(256, 256), Base.gc_num()
        residual() = x = x + torch.relu(torch.neg(torch.relu(x)))
        repeat(residual, 1000)
        held = [(residual(); torch.live_bytes()) for _ in 1:2000]
        (; total_time, pause, full_sweep) = Base.GC_Diff(Base.gc_num(), before)
        # Where collections are slow, they are rightly further apart.
        @test sum(held) / length(held) < max(48 << 20, 64total_time / pause)
        @test full_sweep < 5
    end

    @testset "a thousand dropped 100 MB results raise the peak by under 1 GB" begin
        before, full_collections = megabytes("VmRSS"), Base.gc_num().full_sweep
        # Writing one element a page makes the memory real, for less than filling it.
        repeat(() -> torch.empty(25_600, 1024).select(2, 1).fill_(1), 1000)
        @test megabytes("VmHWM") - before < 1000
        @test Base.gc_num().full_sweep - full_collections < 10
        repeat(() -> Tensor(ones(UInt8, 100_000_000)), 30)
        @test megabytes("VmHWM") - before < 1000
    end

    @testset "dead graphs and sparse results are collected, though their handles look small" begin
        weights = torch.ones(5_000_000; requires_grad=true)
        sparse = torch.ones(1_000_000).to_sparse()
        # Each leaves 20 or 12 MB behind. The scope frees the handle of what the graph saved.
        for f in (() -> scope(() -> weights.relu().sum()), () -> sparse.clone())
            before = megabytes("VmRSS")
            @test maximum(_ -> (f(); megabytes("VmRSS")), 1:100) - before < 600
        end
    end

    @testset "when memory runs out, dropped tensors are collected and the op is tried again" begin
        huge() = torch.empty(3 << 29; dtype=UInt8)
        held = Tensor[]
        repeat(() -> push!(held, huge()), 1)
        cap_growth(700)
        @test_throws TorchError{:memory} huge()
        empty!(held)
        @test length(huge()) == 3 << 29
    end

    @testset "a value with too many items is refused under that cap" begin
        doubled(pair) = foldl((inner, _) -> pair(inner), 1:50; init=1)
        for value in (doubled(x -> Any[x, x]), doubled(x -> Dict{Int,Any}(1 => x, 2 => x)),
                      fill(fill(0, 2^20), 2^20), 1:2^40)
            @test_throws TorchError{:limit} torch.save_bytes(value)
        end
    end
end
