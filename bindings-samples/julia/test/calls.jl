# Ops by name, as functions and as methods; errors, warnings, scopes and help.

using REPL: helpmode
using REPL.REPLCompletions: completion_text, completions

@testset "an op is a name, a function and a method" begin
    a, b = Tensor([1.0 5.0; 7.0 2.0]), Tensor([1.0 1.0; 1.0 1.0])
    @test call_op("add", a, b; alpha=2) == call_op(:add, a, b; alpha=2) == [3 7; 9 4]
    @test torch.add(a, b; alpha=2) == a.add(b; alpha=2) == [3 7; 9 4]
    @test TorchFFI.Op("aten::add.Tensor")(a, b) == ops.aten.add(a, b) == [2 6; 8 3]
    @test a.where(a .> 2, b) == [1 5; 7 1]
    @test torch.cat((a, b)) == torch.cat([a, b]) == [1 5; 7 2; 1 1; 1 1]
    @test torch.zeros(2; dtype=Int16).dtype == torch.zeros(2; dtype=:int16).dtype == "int16"
    @test (a.shape, a.device, a.requires_grad) == ((2, 2), "cpu", false)
    @test torch.full([], typemax(UInt64); dtype=UInt64)[] === typemax(UInt64)
end

@testset "several results are a named tuple, and count from the index base" begin
    a = Tensor([1.0 5.0; 7.0 2.0])
    values, indices = result = a.max(2)
    @test result isa NamedTuple{(:values, :indices)}
    @test values == [5, 7] && indices == [2, 1]
    @test keys(torch.linalg_svd(a)) == (:U, :S, :Vh)
    @test torch.var_mean(a) isa NTuple{2,Tensor} && a.unbind(1) isa Vector{Tensor}
    @test index_base(() -> a.max(1).indices, 0) == [1, 0]
    @test index_base(() -> (a[1, 2], size(a, 1), Array(sum(a; dims=1))), 0) == (5, 2, [8 7])
    @test_throws ErrorException index_base(() -> error("out"), 0)
    @test index_base() == 1
    @test_throws ArgumentError index_base(() -> nothing, 2)
end

@testset "an in-place op returns its argument" begin
    a, out = torch.ones(2), torch.empty(2)
    @test a.add_(1) === torch.relu_(a) === a
    @test torch.add(a, a; out) === out
    values, indices = torch.empty([]), torch.empty([]; dtype=Int64)
    finalize(torch.max(a, 1; max=values, max_values=indices).values)
    @test values == 2
end

@testset "errors come by kind, and name their cause" begin
    a = torch.ones(2, 3)
    @test_throws TorchError{:unknown_op} torch.matmull
    @test_throws "matmul" call_op("matmull", a)
    @test_throws TorchError{:type} torch.mm(a)
    @test_throws TorchError{:index} a.sum(3)
    @test_throws TorchError{:runtime} torch.mm(a, a)
    @test_throws TorchError{:linalg} torch.linalg_inv(torch.zeros(2, 2))
    @test_throws TorchError{:memory} torch.empty(2^58)
    @test_throws TorchError{:plugin} load_plugin("no_such_plugin")
    @test_throws "wrap it in Tensor" torch.mm(a, ones(3, 3))
    @test_throws "no dtype for BigInt" a.to(BigInt)
    @test_throws ArgumentError call_op("add\0", a, a)
    @test_throws InexactError a.add(big(2)^70)
    @test a.sum() == 6
end

@testset "values nest as deep as the runtime allows, and no deeper" begin
    nested(depth) = foldl((inner, _) -> Any[inner], 1:depth; init=1)
    @test ndims(torch.tensor(nested(64))) == 64
    list, dict = Any[], Dict()
    for value in (nested(65), nested(100_000), push!(list, (list,)), push!(dict, "self" => dict))
        @test_throws TorchError{:limit} torch.save_bytes(value)
    end
end

@testset "libtorch's warnings are Julia's" begin
    @test_logs (:warn, r"degrees of freedom") torch.ones(1).std()
    @test_logs torch.ones(2).std()
end

@testset "a released tensor is an error" begin
    a, other = torch.ones(1, 1), torch.ones(1, 1)
    finalize(a)
    finalize(a)
    @test_throws TorchError{:stale_handle} torch.linear(other, other, a)
    @test_throws TorchError{:stale_handle} size(a)
    @test repr(a) == "released Tensor"
end

struct Layers
    weights::Dict{String,Vector{Tensor}}
end

@testset "a scope releases at once all but what it returns or keeps" begin
    outer, inside = torch.ones(2), Tensor[]
    before = live_handles()
    layers = scope() do
        push!(inside, outer + outer, keep(outer.neg()), scope(() -> outer.exp()))
        outer.sub_(0.5)
        Layers(Dict("first" => [outer.mul(4)]))
    end
    @test torch.live_handles() == before + 2
    @test only(layers.weights["first"]) == [2, 2] && inside[2] == [-1, -1] && outer == [0.5, 0.5]
    @test_throws TorchError{:stale_handle} inside[1].sum()
    @test_throws TorchError{:stale_handle} inside[3].sum()
    @test_throws ErrorException scope(() -> (push!(inside, outer.neg()); error("out")))
    @test_throws TorchError{:stale_handle} inside[4].sum()
end

@testset "completion, help and printing come from the runtime" begin
    a = Tensor([1.5 2.0; 3.0 4.0])
    @test [:conv2d, :manual_seed, :load] ⊆ propertynames(torch)
    @test [:view, :grad] ⊆ propertynames(a) && :conv2d ∉ propertynames(a)
    @test [:aten, :optim] ⊆ propertynames(ops)
    @test occursin("add.Tensor(Tensor self, Tensor other", repr("text/plain", torch.add))
    @test occursin("relu(Tensor self)", repr("text/plain", eval(helpmode(devnull, "torch.relu"))))
    @test completion_text.(first(completions("ops.optim.rms", 13, Main))) == ["rmsprop"]
    @test repr(a) == "tensor([[1.5000, 2.0000],\n        [3.0000, 4.0000]], dtype=torch.float64)"
    @test summary(a) == "2×2 float64 Tensor"
end

@testset "torchvision's ops count from 1" begin
    load_plugin("torchvision")
    boxes = Tensor(Float32[0 0 2 2; 0 0 2 2.1; 5 5 6 6])
    @test ops.torchvision.nms(boxes, Tensor(Float32[0.5, 0.9, 0.7]), 0.5) == [2, 3]
end

@testset "a plugin's methods are every tensor's, from when it is loaded" begin
    a = Tensor([1.0, 2.0])
    @test_throws TorchError{:unknown_op} a.twice()
    @test a.selu() == torch.selu(a)
    mktempdir() do folder
        run(`cc -shared -fPIC -I$CHECKOUT/abi $(@__DIR__)/method_plugin.c -o $folder/late.so`)
        load_plugin("$folder/late.so")
    end
    @test a.twice() == a.selu() == ops.late.doubled(a) == [2, 4]
    @test_throws TorchError{:unknown_op} a.doubled()
    @test :twice in propertynames(a) && :doubled ∉ propertynames(a)
end

@testset "PyTorch's spellings mean PyTorch's functions, and ops.aten the bare op" begin
    F, a = torch.nn.functional, Tensor([1, 1, 2])
    @test torch.unique_consecutive(a) == a.unique_consecutive() == [1, 2]
    @test ops.aten.unique_consecutive(a) isa Tuple && call_op("unique_consecutive", a) isa Tuple
    @test F.embedding(a, Tensor([1.0 2; 3 4])) == [1 2; 1 2; 3 4]
    @test F.mse_loss(Tensor([1.0, 3]), Tensor([0.0, 0]); reduction="sum") == 10
    @test :nn in propertynames(torch) && :pad in propertynames(F)
    @test occursin(r"dim=\[?2", repr("text/plain", F.normalize))
    @test occursin(r"dim=\[?1", index_base(() -> repr("text/plain", F.normalize), 0))
end
