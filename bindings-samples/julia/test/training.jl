# Autograd, modes, optimizers, the parameter store, files and TorchScript, in Julia's idiom.

@testset "gradients are read, set and taken again" begin
    x = Tensor([1.0, 2.0]; requires_grad=true)
    @test x.grad === nothing
    sum(x .^ 3).backward()
    @test x.grad == [3, 12] && (x + x).grad_fn == "AddBackward0"
    x.grad = nothing
    slope = only(ops.autograd.grad([sum(x .^ 3)], [x]; create_graph=true))
    sum(slope).backward()
    @test x.grad == [6, 12]
    x.requires_grad = false
    @test !x.requires_grad
end

@testset "modes nest, and end with their block" begin
    x = torch.ones(2, 2; requires_grad=true)
    recorded() = (x + x).requires_grad
    dtype() = (x * x).dtype
    @test no_grad(() -> (recorded(), enable_grad(recorded))) == (false, true)
    @test inference_mode(() -> (x + x).is_inference())
    @test autocast(() -> (dtype(), autocast(dtype; enabled=false))) == ("bfloat16", "float32")
    @test autocast(dtype; dtype=Float16) == "float16"
    @test dtype() == "float32" && recorded()
end

@testset "a hook changes a gradient, and its exception comes back" begin
    x = Tensor([1.0, 2.0]; requires_grad=true)
    hook = x.register_hook(gradient -> 10gradient)
    sum(x).backward()
    hook.remove_hook()
    hook = x.register_hook(_ -> throw(DomainError(7)))
    @test_throws DomainError(7) sum(x).backward()
    hook.remove_hook()
    sum(x).backward()
    @test x.grad == [11, 11]
end

@testset "a hook that captures its own tensor ends with its graph" begin
    x = Tensor([1.0, 2.0]; requires_grad=true)
    function pass()
        y = x .* x
        y.register_hook(gradient -> gradient .* y)
        sum(y).backward()
    end
    before = live_handles()
    pass()
    live_handles()  # lets go of the hook, whose tensor the next collection frees
    @test live_handles() == before && x.grad == [2, 16]
end

@testset "a custom function works inside a scope" begin
    forward(context, x, factor) = (context.save_for_backward([x]); factor * x .^ 3)
    backward(context, gradient) = 6gradient .* only(context.saved_values()) .^ 2, nothing
    cube = differentiable(forward, backward)
    x = Tensor([1.0, 2.0]; requires_grad=true)
    y = scope(() -> sum(cube(x, 2)))
    GC.gc()
    scope(() -> y.backward())
    @test y == 18 && x.grad == [6, 24]
end

@testset "an optimizer steps, inside autocast too, and resumes from a file" begin
    weights = Tensor([1.0, -2.0]; requires_grad=true)
    step!(optimizer) = (optimizer.zero_grad(); sum(weights .^ 2).backward(); optimizer.step())
    first = ops.optim.sgd([weights]; lr=0.25, momentum=0.5)
    autocast(() -> step!(first))
    @test weights == [0.5, -1]
    second = ops.optim.sgd([(params=[weights], lr=1.0)])
    second.load_state_dict(torch.load(torch.save_bytes(first.state_dict())))
    step!(second)
    @test weights == [0, 0]
    @test :step in propertynames(second) && :adam ∉ propertynames(second)
end

@testset "a store loads through a function, and saves to a file" begin
    store = ops.params.store((path, shape) -> path == "mlp.weight" ? torch.ones(shape) : nothing)
    @test store.child("mlp").get("weight", (2, 3)) == ones(2, 3)
    @test store.child("mlp").get("bias", [2]; optional=true) === nothing
    @test_throws "mlp.scale" store.child("mlp").get("scale", [2])
    mktempdir() do folder
        path = joinpath(folder, "poids légers.safetensors")
        store.save(path)
        @test torch.load(path) == torch.load(read(path)) == Dict("mlp.weight" => ones(2, 3))
        @test_throws TorchError{:format} torch.load(read(path)[1:end-1])
        @test_throws TorchError{:file} torch.load(joinpath(folder, "absent.pt"))
    end
end

@testset "a TorchScript model is a function" begin
    mktempdir() do folder
        write(joinpath(folder, "export.py"), """
            import torch
            class Model(torch.nn.Module):
                def forward(self, x: torch.Tensor, scale: float = 1.0):
                    return {"largest": x.argmax()}, x * scale
            torch.jit.script(Model()).save("model.pt")
            """)
        run(Cmd(`python -W ignore export.py`; dir=folder))
        model = ops.jit.load(joinpath(folder, "model.pt"))
        @test model(Tensor([1.0, 3.0]); scale=2.0) == (Dict("largest" => 1), [2, 6])
        model.eval()
        @test model.attribute("training") === false
    end
end
