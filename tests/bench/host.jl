# Times the Julia binding: julia host.jl ROW FOLDER prints `name<TAB>nanoseconds per repetition`.

using TorchFFI

@noinline function time_batch(work::F, repetitions::Int)::UInt64 where {F}
    start = time_ns()
    for _ in 1:repetitions
        Base.donotdelete(work())
    end
    GC.gc(false)  # the batch pays for its own garbage
    return time_ns() - start
end

"Prints the best of some batches, each of about 20 ms where a repetition is shorter than that."
function report(work::Function, name::String; batches::Int=5)::Nothing
    best(repetitions) = minimum(time_batch(work, repetitions) for _ in 1:batches)
    time_batch(work, 1)
    GC.gc()  # the compiler's garbage
    count = 1
    while (elapsed = best(count)) < 15_000_000
        count = min(100count, 20_000_000count ÷ Int(elapsed) + 1)
    end
    println(name, "\t", round(elapsed / count; digits=1))
end

function small(::String)::Nothing
    a::Tensor, b::Tensor, target::Tensor = torch.rand(4, 4), torch.rand(4, 4), torch.rand(4, 4)
    mask::Tensor, i::Tensor = a .> 0.5f0, torch.tensor([1, 3])
    for (name, work) in ("add" => () -> a + b,
                         "mul" => () -> a .* b,
                         "relu" => () -> torch.relu(a),
                         "exp" => () -> exp.(a),
                         "tanh" => () -> tanh.(a),
                         "where" => () -> torch.where(mask, a, b),
                         "times_number" => () -> a * 2.5f0,
                         "plus_number" => () -> a .+ 1.5f0,
                         "greater_number" => () -> a .> 0.5f0,
                         "add_" => () -> target.add_(b),
                         "relu_" => () -> target.relu_(),
                         "view" => () -> a.view(2, 8),
                         "transpose" => () -> a.transpose(1, 2),
                         "unsqueeze" => () -> a.unsqueeze(1),
                         "select" => () -> a.select(1, 2),
                         "slice" => () -> a.slice(1, 2, 3),
                         "index_select" => () -> a.index_select(1, i),
                         "sum" => () -> a.sum(),
                         "sum_dim" => () -> a.sum(2),
                         "softmax" => () -> a.softmax(2),
                         "zeros" => () -> torch.zeros(4, 4),
                         "cat" => () -> torch.cat([a, b]),
                         "mm" => () -> torch.mm(a, b),
                         "add_alpha" => () -> torch.add(a, b; alpha=2),
                         "mean_keepdim" => () -> torch.mean(a; dim=2, keepdim=true),
                         "max_dim" => () -> torch.max(a, 2))
        report(work, name)
    end
end

function large(::String)::Nothing
    a = torch.rand(16 * 2^20)
    report(() -> torch.relu(a .* a .+ a), "large")
end

function adam(::String)::Nothing
    for (name, hidden, batch) in (("adam_small", 32, 16), ("adam_large", 128, 64))
        store = ops.params.store()
        w1, b1 = store.get("w1", [hidden, 784]), store.get("b1", [hidden])
        w2, b2 = store.get("w2", [10, hidden]), store.get("b2", [10])
        x, labels = torch.randn(batch, 784), torch.randint(1, 11, [batch])
        optimizer = ops.optim.adam(store)
        report(name) do
            scope() do
                optimizer.zero_grad()
                logits = torch.linear(torch.relu(torch.linear(x, w1, b1)), w2, b2)
                torch.cross_entropy(logits, labels).backward()
                optimizer.step()
            end
        end
    end
end

function resnet(folder::String)::Nothing
    model, images = ops.jit.load(joinpath(folder, "resnet18.pt")), torch.rand(16, 3, 224, 224)
    no_grad(() -> report(() -> model(images), "resnet"; batches=3))
end

function array(::String)::Nothing
    elements = rand(2500, 5000)
    tensor = copy(Tensor(elements))
    report(() -> copy(Tensor(elements)), "array_in")  # without `copy`, the memory is shared
    report(() -> Array(tensor), "array_out")
    report(() -> copy(elements), "plain_copy")
end

function load(folder::String)::Nothing
    report(() -> torch.load(joinpath(folder, "weights.safetensors")), "load_safetensors")
    report(() -> torch.load(joinpath(folder, "weights.pt")), "load_pt")
    report(() -> read(joinpath(folder, "weights.safetensors")), "read_file")
end

function vision(::String)::Nothing
    load_plugin("torchvision")
    corners, scores = torch.rand(8, 2), torch.rand(8)
    boxes = torch.cat([corners, corners .+ 1], 2)
    report(() -> ops.torchvision.nms(boxes, scores, 0.5), "nms")
    image, box = torch.rand(1, 1, 8, 8), Tensor(Float32[1 1 1 5 5]).clone()
    report(() -> ops.torchvision.roi_align(image, box, 1.0, 2, 2, 2, false), "roi_align")
end

function features(::String)::Nothing
    for (size, side) in (("small", 4), ("large", 1000))
        a::Tensor = torch.rand(side, side)
        mask::Tensor, i::Tensor = a .> 0.5f0, torch.arange(1, side, 2)
        target::Tensor, order = copy(a), sortperm(rand(side))
        for (name, work) in ("tolist" => () -> Array(a),
                             "print" => () -> repr("text/plain", a),
                             "index" => () -> a[2:3, 3],
                             "mask" => () -> a[mask],
                             "assign" => () -> target[order, :] = a,
                             "index_select" => () -> a.index_select(1, i),
                             "max_dim" => () -> torch.max(a, 2))
            report(work, "$(name)_$size")
        end
    end
    leaf::Tensor = torch.rand(4, 4; requires_grad=true)
    leaf.register_hook(gradient -> gradient * 2)
    report(() -> leaf.sum().backward(), "hook")
    many_tensors()
end

function many_tensors()::Nothing
    parts = Tensor[torch.rand(4) for _ in 1:10_000]
    whole, weights = torch.stack(parts), Dict("layer$i" => part for (i, part) in pairs(parts))
    report(() -> torch.cat(parts), "cat")
    report(() -> torch.unbind(whole), "unbind")
    mktempdir() do folder
        path = joinpath(folder, "many.pt")
        report(() -> torch.save(weights, path), "save")
        report(() -> torch.load(path), "load")
    end
end

const ROWS = (; small, large, adam, resnet, array, load, vision, features)
ROWS[Symbol(ARGS[1])](get(ARGS, 2, "."))
