# The code in docs/julia.md, run in order. A line `code  # == value` is checked.

let page = read(joinpath(CHECKOUT, "docs", "julia.md"), String), sandbox = Module()
    blocks = [found[1] for found in eachmatch(r"^```julia\n(.*?)^```"ms, page)]
    @test length(blocks) > 5
    code = replace(join(blocks), r"^(\S.*?) +# == (.*)$"m => s"@test (\1) == (\2)")
    mktempdir(folder -> cd(() -> include_string(sandbox, "using Test\n$code"), folder))
    @eval for name in names($sandbox; all=true)
        isconst($sandbox, name) || setglobal!($sandbox, name, nothing)
    end
end
