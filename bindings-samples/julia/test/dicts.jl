# Dicts keep their order, and optimizer state never goes by an order that a Dict doesn't have.

using TorchFFI: OrderedDict

@testset "a dict from the runtime keeps its order, and does what a Dict does" begin
    dict = torch.load(torch.save_bytes((q=1, k=2, v=3, o=4)))
    @test collect(keys(dict)) == ["q", "k", "v", "o"] && collect(values(dict)) == 1:4
    plain = convert(Dict{String,Any}, dict)
    for change! in Any[d -> d["a"] = 5, d -> delete!(d, "k"), d -> pop!(d, "q", 0),
                       d -> get!(d, "k", 6), d -> get!(() -> 7, d, "v"), d -> d["v"] += 1,
                       d -> filter!(pair -> pair.second != 5, d), d -> map!(-, values(d)) |> sum,
                       d -> merge!(d, Dict("b" => 1)), d -> get(d, :b, 0), d -> haskey(d, "b")]
        @test change!(dict) == change!(plain) && dict == plain && hash(dict) == hash(plain)
    end
    for twin in (copy, deepcopy, d -> filter(Returns(true), d), d -> merge(d, Dict("o" => 0)),
                 torch.load ∘ torch.save_bytes)
        @test collect(keys(twin(dict))) == ["v", "o", "k", "b"]
    end
    @test_throws KeyError dict["q"]
    @test pop!(dict) == ("b" => 1) && isempty(empty!(dict))
end

@testset "optimizer state goes to the parameters that it came from" begin
    names = ["q", "k", "v", "o", "gate", "up", "down"]
    fresh(Kind, order) = Kind(name => Tensor([0.0]; requires_grad=true) for name in order)
    function step!(optimizer, params, scale)
        optimizer.zero_grad()
        sum(scale * i * sum(params[name]) for (i, name) in enumerate(names)).backward()
        optimizer.step()
    end
    function saved(given)
        params = fresh(given === Dict ? Dict : OrderedDict, names)
        optimizer = ops.optim.sgd(given === Vector ? collect(values(params)) : params; momentum=1.0)
        step!(optimizer, params, 1)
        return torch.load(torch.save_bytes(optimizer.state_dict()))
    end
    function resumed(state, params, given=params)
        optimizer = ops.optim.sgd(given)
        optimizer.load_state_dict(state)
        step!(optimizer, params, 0)
        return [-1000params[name][] for name in names]
    end
    for from in (Dict, OrderedDict), into in (Dict, OrderedDict)
        @test resumed(saved(from), fresh(into, reverse(names))) ≈ 1:7
    end
    @test resumed(saved(Vector), torch.load(torch.save_bytes(fresh(OrderedDict, names)))) ≈ 1:7
    plain = fresh(Dict, names)
    @test_throws "no order" resumed(saved(Vector), plain)
    @test_throws "no order" resumed(saved(Vector), plain, [(params=plain,)])
    @test resumed(saved(OrderedDict), plain, [Dict("params" => plain)]) ≈ 1:7
end
