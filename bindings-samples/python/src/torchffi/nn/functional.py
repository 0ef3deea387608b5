"""The functions of `torch.nn.functional`: the runtime's ops `functional::NAME`, added at import."""

from .._hints import TYPE_CHECKING

if TYPE_CHECKING:
    from .._C import Op

    def __getattr__(name: str) -> Op: ...


class ScalingType:
    """How the scales of `scaled_mm` are laid out."""

    TensorWise = "TensorWise"
    RowWise = "RowWise"
    BlockWise1x16 = "BlockWise1x16"
    BlockWise1x32 = "BlockWise1x32"
    BlockWise1x128 = "BlockWise1x128"
    BlockWise128x128 = "BlockWise128x128"


class SwizzleType:
    """How the scales of `scaled_mm` are ordered in memory."""

    NO_SWIZZLE = "NO_SWIZZLE"
    SWIZZLE_32_4_4 = "SWIZZLE_32_4_4"
