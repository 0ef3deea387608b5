# Many tasks on many threads.

using Base.Threads: @spawn

@test Threads.nthreads() > 1

@testset "each task keeps its own modes and scopes, wherever it runs" begin
    shared = Tensor([1.0, 5.0, 2.0]; requires_grad=true)
    work(base, mode) = index_base(base) do
        mode() do
            all(1:300) do step
                scope() do
                    doubled = shared + shared
                    yield()
                    step % 100 == 0 && GC.gc(false)
                    doubled.argmax() == 1 + base && doubled.requires_grad == (mode === enable_grad)
                end
            end
        end
    end
    @test all(fetch, [@spawn work(n % 2, n % 3 == 0 ? no_grad : enable_grad) for n in 1:32])
    spawn() = @spawn (index_base(), (-shared).requires_grad)
    @test fetch(no_grad(() -> index_base(spawn, 0))) == (0, false)
end

@testset "threads make, pass on and drop tensors" begin
    passed = Channel{Tensor}(Inf)
    @sync for n in 1:8
        @spawn for step in 1:10_000
            tensor = Tensor([n, step]).add(1)
            step % 100 == 0 && put!(passed, tensor)
        end
    end
    close(passed)
    @test sum(Array, passed) == [100 * sum(2:9), 8 * sum(101:100:10_001)]
end

@testset "hooks that yield stay on their thread, and leave other tasks' modes alone" begin
    tasks = map(1:16) do n
        @spawn begin
            x, threads = Tensor([Float64(n)]; requires_grad=true), Int[]
            recorded = all(1:10) do _
                y = x .* x
                y.register_hook() do gradient
                    push!(threads, Threads.threadid())
                    sleep(0.001 * (n % 3))
                    push!(threads, Threads.threadid())
                    2gradient
                end
                yield()
                y.backward()
                (x + x).requires_grad
            end
            recorded && x.grad == [40n] && threads[1:2:end] == threads[2:2:end]
        end
    end
    @test all(fetch, tasks)
end

@testset "a thread that waits in libtorch doesn't hold up a collection" begin
    mktempdir() do folder
        # Opening a pipe blocks until it has a writer, which comes only after the collections.
        pipe = joinpath(folder, "pipe")
        run(`mkfifo $pipe`)
        outcome(() -> torch.from_file(joinpath(folder, "absent"), false, 1))
        reader = @spawn outcome(() -> torch.from_file(pipe, false, 1))
        for _ in 1:5
            sleep(0.05)
            GC.gc(false)
        end
        @test !istaskdone(reader)
        close(open(pipe, "w"))
        @test fetch(reader) isa TorchError
    end
end
