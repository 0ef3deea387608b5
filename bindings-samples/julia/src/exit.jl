# A clean exit. Julia stops the threads that run Julia code, but one that is inside libtorch would
# run on while libtorch's globals are destroyed. So exit waits for those, and lets no more in.

mutable struct Exit
    @atomic task::Union{Task,Nothing}
end

const EXIT = Exit(nothing)
const LONGEST_WAIT_SECONDS = 30

is_exiting()::Bool = @atomic(:monotonic, EXIT.task) !== nothing

"Whether a thread is inside the runtime."
mutable struct Presence
    @atomic inside::Bool
end

const thread_presence = OncePerThread{Presence}(() -> Presence(false))

@inline function enter_runtime()::Presence
    presence = thread_presence()
    @atomic presence.inside = true
    exiting = @atomic EXIT.task
    exiting === nothing || exiting === current_task() || stay_out(presence)
    return presence
end

leave_runtime(presence::Presence)::Bool = @atomic :release presence.inside = false

@noinline function stay_out(presence::Presence)::Union{}
    leave_runtime(presence)
    while true
        wait()
    end
end

function prepare_exit()::Nothing
    @atomic EXIT.task = current_task()
    leave_runtime(thread_presence())  # a signal can start the exit in the middle of an op
    is_inside(thread) = @atomic thread_presence[thread].inside
    timedwait(() -> !any(is_inside, 1:Threads.maxthreadid()), LONGEST_WAIT_SECONDS; pollint=0.005)
    return nothing
end
