"""The functions of `torch.nn.functional` whose ops take their arguments in the same order.

The others, such as `embedding` and `batch_norm`, are at the top level with their schema's order.
"""

from .._C import Op
from .._hints import TYPE_CHECKING

_NAMES = """
    adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d avg_pool1d avg_pool2d avg_pool3d
    bilinear binary_cross_entropy celu conv1d conv2d conv3d conv_transpose1d conv_transpose2d
    conv_transpose3d cosine_similarity cross_entropy dropout elu gelu glu group_norm hardshrink
    hardsigmoid hardswish hardtanh interpolate l1_loss layer_norm leaky_relu linear log_softmax
    logsigmoid max_pool1d max_pool2d max_pool3d mish mse_loss normalize one_hot pad
    pairwise_distance pdist pixel_shuffle pixel_unshuffle prelu relu relu6 rms_norm
    scaled_dot_product_attention selu sigmoid silu smooth_l1_loss softmax softplus softshrink tanh
    threshold
"""

globals().update({name: Op(name, offered=True) for name in _NAMES.split()})

if TYPE_CHECKING:

    def __getattr__(name: str) -> Op: ...
