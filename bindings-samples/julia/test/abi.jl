# The constants and structs of src/abi.jl, against torchffi.h as a C compiler reads it.

function struct_claims(T, name)
    fields = ["offsetof($name, $field) == $(fieldoffset(T, i)) && " *
              "sizeof((($name *)0)->$field) == $(sizeof(fieldtype(T, i)))"
              for (i, field) in enumerate(fieldnames(T))]
    return ["sizeof($name) == $(sizeof(T))"; fields]
end

function constant_claims()
    plain = (:ABI_VERSION, :OK, :ERROR_CALLBACK, :RECEIVER, :TUPLE, :BORROWED, :WARNED, :DRAIN,
             :COLUMN_MAJOR, :INT64, :FLOAT32, :FLOAT64, :BOOLEAN, :BFLOAT16)
    enums = Symbol.((instances(TorchFFI.Kind)..., instances(TorchFFI.Setting)...))
    dtype(T) = T == Bool ? "BOOLEAN" : T <: Complex ? "COMPLEX$(8sizeof(T))" : uppercase("$T")
    return [["TFFI_$name == $(Int(getglobal(TorchFFI, name)))" for name in (plain..., enums...)];
            ["TFFI_$(dtype(T)) == $code" for (code, T) in TorchFFI.ELEMENT_TYPES]]
end

@testset "the header has the same constants and layouts" begin
    claims = [constant_claims(); struct_claims(TorchFFI.Value, "tffi_value");
              struct_claims(TorchFFI.Description, "tffi_array")]
    source = "#include <stddef.h>\n#include <torchffi.h>\n" *
             join("_Static_assert($claim, \"$claim\");\n" for claim in claims)
    compiler = `cc -std=c11 -fsyntax-only -I$CHECKOUT/abi -x c -`
    @test success(pipeline(compiler; stdin=IOBuffer(source), stderr))
end
