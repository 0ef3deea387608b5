# GPT-2 on named ops and the parameter store: continues token ids by greedy decoding.
#
#     julia gpt2.jl MODEL COUNT ID...
#     julia gpt2.jl distilbert/distilgpt2 8 464 3139 286 4881 318
#
# MODEL is a name on Hugging Face, or a folder with config.json and model.safetensors. Token ids
# count from 0, so the model runs under `index_base(0)`, and its dimensions do too.

using Downloads: download
using TorchFFI

"The model's folder, after a download into Julia's depot if it is a name."
function model_folder(model::String)::String
    isdir(model) && return model
    occursin(r"^\w[\w.-]*/\w[\w.-]*\z", model) || error("$model is no folder and no model's name")
    hub = get(ENV, "HF_ENDPOINT", "https://huggingface.co")
    folder = mkpath(joinpath(first(DEPOT_PATH), "torchffi", model))
    for file in ("config.json", "model.safetensors")
        path = joinpath(folder, file)
        isfile(path) || mv(download("$hub/$model/resolve/main/$file", "$path.part"), path)
    end
    return folder
end

struct GPT2
    store::TorchFFI.Object{:Store}
    sizes::@NamedTuple{vocab_size::Int, n_positions::Int, n_embd::Int, n_head::Int, n_layer::Int}
end

function GPT2(model::String)
    folder = model_folder(model)
    config = read(joinpath(folder, "config.json"), String)
    sizes = map(fieldnames(fieldtype(GPT2, :sizes))) do name
        found = match(Regex("\"$name\":\\s*(\\d+)"), config)
        found === nothing ? error("the config.json of $model has no $name") : parse(Int, found[1])
    end
    weights = ops.params.loader(joinpath(folder, "model.safetensors"); rename=(transformer="",))
    gpt2 = GPT2(ops.params.store(weights), fieldtype(GPT2, :sizes)(sizes))
    no_grad(() -> gpt2(torch.tensor([[0]])))  # asks for every parameter, so the file can be let go
    gpt2.store.finish(false)
    return gpt2
end

function layer_norm(store, x::Tensor)::Tensor
    width = [x.size(-1)]
    return torch.layer_norm(x, width, store.get("weight", width), store.get("bias", width))
end

function dense(store, x::Tensor, width::Int)::Tensor
    weight = store.get("weight", [x.size(-1), width])  # GPT-2 keeps its matrices transposed
    return torch.linear(x, weight.t(), store.get("bias", [width]))
end

function attention(store, x::Tensor, visible::Tensor, heads::Int)::Tensor
    batch, count, width = size(x)
    query, key, value = (part.view(batch, count, heads, -1).transpose(1, 2)
                         for part in dense(store.child("c_attn"), x, 3width).split(width, 2))
    mixed = torch.scaled_dot_product_attention(query, key, value; attn_mask=visible)
    return dense(store.child("c_proj"), mixed.transpose(1, 2).reshape(batch, count, width), width)
end

function feed_forward(store, x::Tensor)::Tensor
    hidden = torch.gelu(dense(store.child("c_fc"), x, 4x.size(-1)); approximate="tanh")
    return dense(store.child("c_proj"), hidden, x.size(-1))
end

"Logits for a batch of `ids`. `mask` is true for tokens, and false for the padding after them."
function (model::GPT2)(ids::Tensor, mask::Tensor=torch.ones_like(ids; dtype=Bool))::Tensor
    (; vocab_size, n_positions, n_embd, n_head, n_layer), store = model.sizes, model.store
    batch, count = size(ids)
    count <= n_positions || error("the model takes $n_positions tokens, not $count")
    return index_base(0) do
        tokens = store.get("wte.weight", [vocab_size, n_embd])
        positions = store.get("wpe.weight", [n_positions, n_embd])
        x = torch.embedding(tokens, ids).add(positions.narrow(0, 0, count))
        visible = mask.view(batch, 1, 1, count).expand(-1, -1, count, -1).tril()
        for layer in 0:n_layer-1
            part(name) = store.child("h.$layer.$name")
            x += attention(part("attn"), layer_norm(part("ln_1"), x), visible, n_head)
            x += feed_forward(part("mlp"), layer_norm(part("ln_2"), x))
        end
        torch.linear(layer_norm(store.child("ln_f"), x), tokens)
    end
end

"`ids`, followed by the likeliest next token `count` times."
function generate(model::GPT2, ids::Vector{Int}, count::Int)::Vector{Int}
    ids = copy(ids)
    for _ in 1:count
        push!(ids, scope() do
            logits = no_grad(() -> model(torch.tensor([ids])))
            index_base(() -> logits[1, end, :].argmax()[], 0)
        end)
    end
    return ids
end

"One step of training to predict each next token, without dropout. Gives the loss."
function fine_tune!(model::GPT2, optimizer, ids::Tensor, mask::Tensor)::Float32
    logits = model(ids, mask)[:, 1:end-1, :]
    targets = ifelse.(mask, ids, -100)[:, 2:end]
    loss = index_base(() -> torch.cross_entropy(logits.flatten(0, 1), targets.flatten()), 0)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss[]
end

if abspath(PROGRAM_FILE) == @__FILE__
    length(ARGS) >= 3 || error("usage: julia gpt2.jl MODEL COUNT ID...")
    println(join(generate(GPT2(ARGS[1]), parse.(Int, ARGS[3:end]), parse(Int, ARGS[2])), " "))
end
