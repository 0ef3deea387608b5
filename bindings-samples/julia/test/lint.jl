# Lints the package, and the layout of every Julia file under the paths given as arguments.

using Statistics
using Test
using TorchFFI

"Names that a method uses and nothing defines, which Julia reports only when that line runs."
function undefined_globals(mod::Module)::Vector{GlobalRef}
    found = Set{GlobalRef}()
    visit(use::GlobalRef) = isdefined(use.mod, use.name) || push!(found, use)
    visit(expression::Expr) = foreach(visit, expression.args)
    visit(_) = nothing
    Base.visit(Core.methodtable) do method
        method.module === mod && foreach(visit, Base.uncompressed_ast(method).code)
    end
    return collect(found)
end

function layout_faults(path::String)::Vector{String}
    text = read(path, String)
    faults = ["$path:$number is too long, or has a tab or a trailing space"
              for (number, line) in enumerate(split(text, '\n'))
              if textwidth(line) > 100 || occursin(r"\t| $", line)]
    any(part -> Meta.isexpr(part, (:error, :incomplete)), Meta.parseall(text).args) &&
        push!(faults, "$path doesn't parse")
    return faults
end

@testset "lint" begin
    for mod in (TorchFFI, Base.get_extension(TorchFFI, :TorchFFIStatisticsExt))
        @test detect_ambiguities(mod) == []
        @test detect_unbound_args(mod) == []
        @test undefined_globals(mod) == []
    end
    @test filter(name -> !isdefined(TorchFFI, name), names(TorchFFI)) == []
    @test Docs.undocumented_names(TorchFFI) == []
    paths = [joinpath(folder, file) for root in ARGS for (folder, _, files) in walkdir(root)
             for file in files if endswith(file, ".jl")]
    @test !isempty(paths)
    @test reduce(vcat, map(layout_faults, paths)) == []
end
