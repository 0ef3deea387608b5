# Checks the GPT-2 sample against transformers: julia gpt2.jl PYTHON, a Python that has it.

using Test
include("../examples/gpt2.jl")

@testset "distilgpt2" begin
    folder = model_folder("distilbert/distilgpt2")
    expected = mktempdir() do scratch
        run(`$(ARGS[1]) $(@__DIR__)/gpt2_oracle.py $folder $scratch/answers.pt`)
        torch.load("$scratch/answers.pt")
    end
    model = GPT2(folder)

    @testset "greedy decoding gives the same tokens" begin
        @test generate(model, Array(expected["prompt"]), 16) == Array(expected["continued"])
    end

    @testset "a step on a padded batch has the same loss and gradients" begin
        optimizer = ops.optim.sgd(model.store; lr=1e-3)
        train!() = fine_tune!(model, optimizer, expected["ids"], expected["mask"])
        @test train!() ≈ expected["loss"] rtol = 1e-5
        @test length(model.store.trainable()) == length(expected["gradients"]) == 76
        for (name, gradient) in expected["gradients"]
            @test model.store.get(name, size(gradient)).grad ≈ gradient rtol = 1e-3
        end
        @test train!() ≈ expected["next_loss"] rtol = 1e-4
    end
end
