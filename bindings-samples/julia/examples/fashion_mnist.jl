# Trains a small convolutional network on Fashion-MNIST, and resumes from its checkpoint.
#
#     julia fashion_mnist.jl [--data FOLDER] [--checkpoint FILE] [--epochs N] [--limit N]
#                            [--predictions FILE]

using Printf: @printf
using TorchFFI

const BATCH = 100

function read_options(arguments::Vector{String})::Dict{String,String}
    options = Dict("--data" => "/usr/share/datasets/fashion-mnist", "--epochs" => "2",
                   "--checkpoint" => "fashion_mnist.pt", "--limit" => "60000",
                   "--predictions" => "")
    for pair in Iterators.partition(arguments, 2)
        length(pair) == 2 && haskey(options, pair[1]) ||
            error("expected one of $(join(keys(options), ", ")) with a value, not $(pair[1])")
        options[pair[1]] = pair[2]
    end
    return options
end

function read_set(folder::String, name::String, limit::Int)::Tuple{Tensor,Tensor}
    unzip(file) = read(pipeline(joinpath(folder, "$name-$file-ubyte.gz"), `gzip -dc`))
    labels = first(unzip("labels-idx1")[9:end], limit) .+ 1  # classes count from 1
    pixels = unzip("images-idx3")[17:16+784length(labels)]
    return Tensor(pixels).view(-1, 1, 28, 28), Tensor(labels)
end

layer(store, name::String, shape::Int...)::Tuple{Tensor,Tensor} =
    store.get("$name.weight", shape), store.get("$name.bias", shape[1:1])

function network(store)::Function
    conv1, conv2 = layer(store, "conv1", 16, 1, 3, 3), layer(store, "conv2", 32, 16, 3, 3)
    fc1, fc2 = layer(store, "fc1", 128, 1568), layer(store, "fc2", 10, 128)
    return function (images::Tensor)
        x = images.float() / 255
        x = torch.max_pool2d(torch.conv2d(x, conv1...; padding=1).relu(), 2)
        x = torch.max_pool2d(torch.conv2d(x, conv2...; padding=1).relu(), 2)
        return torch.linear(torch.linear(x.flatten(2), fc1...).relu(), fc2...)
    end
end

function train!(model::Function, optimizer, images::Tensor, labels::Tensor, epoch::Int)::Nothing
    optimizer.set_options((lr=0.004 * 0.3^(epoch - 1),))
    torch.manual_seed(epoch - 1)
    batches = torch.randperm(length(labels)).split(BATCH)
    for (step, ids) in enumerate(batches)
        last_loss = scope() do
            optimizer.zero_grad()
            logits = model(images.index_select(1, ids))
            loss = torch.cross_entropy(logits, labels.index_select(1, ids))
            loss.backward()
            optimizer.step()
            loss[]
        end
        bar = rpad("#"^(30step ÷ length(batches)), 30)
        @printf(stderr, "\repoch %d [%s] loss %.3f", epoch, bar, last_loss)
    end
    println(stderr)
end

function main(options::Dict{String,String})::Nothing
    folder, path, limit = options["--data"], options["--checkpoint"], parse(Int, options["--limit"])
    checkpoint = isfile(path) ? torch.load(path) : Dict("model" => nothing, "epoch" => 0)
    torch.manual_seed(0)
    store = ops.params.store(checkpoint["model"])
    model = network(store)
    optimizer = ops.optim.adam(store)
    haskey(checkpoint, "optimizer") && optimizer.load_state_dict(checkpoint["optimizer"])

    images, labels = read_set(folder, "train", limit)
    for epoch in checkpoint["epoch"]+1:parse(Int, options["--epochs"])
        train!(model, optimizer, images, labels, epoch)
        torch.save((model=store.state_dict(), optimizer=optimizer.state_dict(), epoch), path)
    end

    images, labels = read_set(folder, "t10k", limit)
    logits = no_grad(() -> torch.cat([scope(() -> model(batch)) for batch in images.split(BATCH)]))
    isempty(options["--predictions"]) || torch.save((; logits), options["--predictions"])
    @printf("test accuracy %.4f\n", sum(logits.argmax(2) .== labels)[] / length(labels))
end

main(read_options(ARGS))
