# Julia functions that the runtime calls: hooks, custom gradients, loaders and savers.

"The C entry point of every callback. It catches any exception, and the calling op rethrows it."
function run_callback(child::Ptr{Cvoid}, root::Ptr{Cvoid}, args::Ptr{Value}, count::Int64,
                      result::Ptr{Value})::Int32
    f = (unsafe_pointer_to_objref(root)::Root)[]
    return on_this_thread() do
        try
            return task_local_storage(:torchffi_context, Context(child, nothing)) do
                arguments = duplicate(Value(LIST, args, count))::Vector
                write_result(child, reenable_sigint(() -> invokelatest(f, arguments...)), result)
            end
        catch exception
            message = failure_message(exception)
            context().failure = message => exception
            write_result(child, message, result)
            return ERROR_CALLBACK
        end
    end
end

"A Function object of the runtime that calls `f`."
function callback(@nospecialize(f::Function))::Object{:Function}
    entry = @cfunction(run_callback, Int32, (Ptr{Cvoid}, Ptr{Cvoid}, Ptr{Value}, Int64, Ptr{Value}))
    return rooted(f) do cx, deleter, root, result
        @ccall LIBRARY.tffi_function_new(cx::Ptr{Cvoid}, entry::Ptr{Cvoid}, deleter::Ptr{Cvoid},
                                         root::Ptr{Cvoid}, result::Ptr{Value})::Int32
    end
end

function write_result(child::Ptr{Cvoid}, @nospecialize(value), result::Ptr{Value})::Int32
    held = hold(value)
    return GC.@preserve held @ccall LIBRARY.tffi_value_copy(
        child::Ptr{Cvoid}, Value(held)::Ref{Value}, result::Ptr{Value})::Int32
end

# The exception itself is thrown again, so its type is enough, and can't fail to print.
failure_message(@nospecialize(exception))::String =
    "a Julia function threw $(nameof(typeof(exception)))"

"How many callbacks are running on a thread."
mutable struct Nesting
    depth::Int
    const unwound::Condition
end

const thread_nesting = OncePerThread{Nesting}(() -> Nesting(0, Condition()))

"""
libtorch keeps state per thread, and restores it as its calls return. So a callback that yields must
come back on its own thread, and return only after those that other tasks have since begun there.
"""
function on_this_thread(f::Function)::Int32
    task, nesting = current_task(), thread_nesting()
    was_sticky, task.sticky = task.sticky, true
    depth = nesting.depth += 1
    status = f()
    while nesting.depth > depth
        wait(nesting.unwound)
    end
    nesting.depth -= 1
    notify(nesting.unwound)
    task.sticky = was_sticky
    return status
end

"""
    differentiable(forward, backward) -> Function

A function with a gradient of your own. `forward(context, inputs...)` gives the outputs, and
`backward(context, output_gradients...)` a gradient or `nothing` for each input. They pass tensors
along with `context.save_for_backward(tensors)` and `context.saved_values()`.
"""
differentiable(forward::Function, backward::Function)::Function =
    (inputs...) -> ops.autograd.apply(forward, backward, inputs)
