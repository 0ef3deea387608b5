# Ctrl-C in a loop and in a callback, then an exit in the middle of work. processes.jl runs this.

using Test
using TorchFFI

Base.exit_on_sigint(false)

send_interrupt() = @ccall kill(getpid()::Cint, Base.SIGINT::Cint)::Cint

"Calls `f` until a real SIGINT, sent during its `calls`-th run, ends the loop."
function interrupt(f, calls)
    for call in Iterators.countfrom()
        call == calls && send_interrupt()
        f()
    end
end

function check_interrupts()
    x = Tensor([1.0, 2.0]; requires_grad=true)
    for calls in (10, 3000)
        @test_throws InterruptException interrupt(() -> no_grad(() -> scope(() -> x + x)), calls)
        @test_throws InterruptException interrupt(() -> x + x, calls)
        sleep(1)  # Julia forces its way out of C code after several interrupts in quick succession
    end
    hook = x.register_hook(gradient -> interrupt(() -> gradient + gradient, 10))
    @test_throws InterruptException sum(x).backward()
    hook.remove_hook()
    sum(x .* x).backward()
    @test Array(x.grad) == [2, 4]
end

"The signal comes while the finalizer that sweeps after a collection waits for its lock."
function interrupt_sweep()
    is_held = Threads.Event()
    Threads.@spawn @lock TorchFFI.WEAK_TABLES begin
        collections = Base.gc_num().pause
        notify(is_held)
        while Base.gc_num().pause == collections
            GC.safepoint()
        end
        Libc.systemsleep(0.1)
        send_interrupt()
        Libc.systemsleep(0.1)
    end
    wait(is_held)
    GC.gc(false)
    for _ in 1:1000
        Libc.systemsleep(0.01)
        GC.safepoint()
    end
end

@testset "interrupts" begin
    check_interrupts()
    sleep(1)
    @test_throws InterruptException interrupt_sweep()
    GC.gc()
    GC.gc()
    @test torch.live_handles() == 0
end

const matrix = Tensor(rand(200, 200); requires_grad=true)
matrix.register_hook(identity)
for work in (() -> matrix.t(), () -> sum(matrix * matrix).backward(),
             () -> sum(torch.rand(700, 700; requires_grad=true)^2).backward())
    work()
    Threads.@spawn while true
        work()
    end
end
sleep(0.2)
