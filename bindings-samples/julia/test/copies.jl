# deepcopy and Serialization.

using Serialization: deserialize, serialize

function restored(value)
    buffer = IOBuffer()
    serialize(buffer, value)
    return deserialize(seekstart(buffer))
end

@testset "$twin gives tensors of their own" for twin in (deepcopy, restored)
    weight, bias = Tensor([1.0 2.0; 3.0 4.0]; requires_grad=true), Tensor([5, 6])
    model = twin((; weight, tied=weight, bias, biases=[bias], product=weight^2, op=torch.neg))
    bias.zero_()
    foreach(finalize, (weight, bias))
    @test model.tied === model.weight && only(model.biases) === model.bias
    @test model.weight == [1 2; 3 4] && model.op(model.bias) == [-5, -6]
    @test model.weight.requires_grad && !model.bias.requires_grad
    @test model.product == [7 10; 15 22] && model.product.is_leaf() == (twin === restored)
    @test twin(torch.empty(2; device="meta")).device == "meta"
    @test twin(Tensor([1im, 2.0])') == [-1im 2.0]
    @test twin(torch.eye(2).to_sparse()).to_dense() == [1 0; 0 1]
    @test_throws TorchError{:stale_handle} twin(weight)
    @test_throws "Store objects can't be copied" twin([ops.params.store()])
end

@testset "a view is serialized without the rest of its tensor" begin
    @test length(sprint(serialize, view(torch.zeros(1000, 1000), 1, 1:2))) < 10_000
end

@testset "what the first release serialized still opens" begin
    (; weight, tied, state, loaded) = deserialize(joinpath(@__DIR__, "released.jls"))
    @test weight == [1 2 3; 4 5 6] && weight.requires_grad && tied === weight
    @test state["ids"] == [3, 1, 2] && state["half"].dtype == "bfloat16" && loaded["a"] == [1, 1]
end
