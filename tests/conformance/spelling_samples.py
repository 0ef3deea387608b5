"""Calls that OpInfo lacks, as text. PyTorch decides what each gives, or that it is an error.

`x(2, 3)` is a random tensor that requires a gradient, `p(2, 3)` one between 0 and 1, and `c(2, 3)`
one that needs no gradient. `t` is `torch.tensor`.
"""

import itertools
import math

import torch

ACTIVATIONS = """
    gumbel_softmax(x(4, 5), tau=p())
    threshold_(c(5), 0.1, 7); relu_(c(5)); hardtanh_(c(5), -0.5); elu_(c(5), 2); selu_(c(5))
    celu_(c(5), 2); leaky_relu_(c(5), 0.2); rrelu_(c(5), training=True)
    threshold(c(5), 0.1, 7, True); relu(c(5), True); relu6(c(5) * 9, inplace=True)
    hardtanh(c(5), -0.5, 0.5, True); elu(c(5), 2.0, True); elu(x(5), 1.0, False); selu(c(5), True)
    celu(c(5), 2.0, True); leaky_relu(c(5), 0.2, True); rrelu(c(5), 0.1, 0.4, True, True)
    silu(c(5), True); mish(c(5), True); hardswish(c(5), True); hardsigmoid(c(5), True)
    relu(x(5), True); hardtanh(x(5), 1, -1); glu(x()); glu(x(4, 6), 0); gelu(x(3), 'tanh')
    gelu(c(3), out=c(3)); softplus(c(3), 2, out=c(3)); sigmoid(x(3)); tanh(input=x(3))
    softmax(x(2, 3), 1); softmax(x(2, 3), 0, 3, torch.float64); log_softmax(x(2, 3), dim=-1)
    softmax(x()); softmax(x(3)); softmax(x(2, 3)); log_softmax(x(2, 3, 4)); softmin(x(2, 3, 4, 2))
    gumbel_softmax(x(4, 5)); gumbel_softmax(x(4, 5), 0.5, True, dim=0)
    gumbel_softmax(x(3), eps=1.0); dropout(c(9), 0.5, True, True); dropout(x(9), training=False)
    dropout(x(9), 1.5); dropout(x(9), 1); alpha_dropout(x(9)); alpha_dropout(c(9), 0.3, True, True)
    alpha_dropout(x(9), -0.1); feature_alpha_dropout(c(3, 4, 2), 0.5, True, True)
    dropout1d(x(8, 3)); dropout1d(x(2, 8, 3)); dropout1d(c(8, 3), inplace=True); dropout1d(x(8))
    dropout1d(x(8, 3), 2.0); dropout2d(x(8, 3)); dropout2d(x(4, 4, 3))
    dropout2d(c(2, 4, 3, 2), inplace=True); dropout3d(x(8, 3, 2))
    dropout3d(c(8, 2, 2, 2), inplace=True)
"""

LAYERS = """
    conv_tbc(x(5, 2, 3), x(2, 3, 4), x(4), 1); conv2d(x(1, 2, 5, 5), x(3, 2, 3, 3), padding='same')
    conv1d(x(1, 2, 5), x(3, 2, 3), None, 1, 'valid', 2); linear(c(2, 3), c(4, 3), out=c(2, 4))
    grouped_mm(c(2, 8, 8), c(2, 8, 8)); grouped_mm(c(8, 8), c(2, 8, 8), offs=t([3, 8]).int())
    scaled_mm(f8(), f8().t(), t([2.0]), Scaling.TensorWise, [t([0.5])], [Scaling.TensorWise])
    scaled_grouped_mm(f8(), f8().t(), c(16), Scaling.RowWise, c(16), Scaling.RowWise)
    cosine_similarity(x(2, 3), x(2, 3)); cosine_similarity(x(2, 3), x(2, 3), 0)
    batch_norm(x(4, 3), None, None, training=True); batch_norm(x(1, 3), None, None, training=True)
    batch_norm(x(4, 3), c(3), c(3).abs(), x(3), x(3), True, 0.5); batch_norm(x(4, 3), None, None)
    batch_norm(x(4, 3), None, None, training=True, eps=0); batch_norm(x(4, 3), c(3), c(3), eps=-1)
    instance_norm(x(2, 3, 1)); instance_norm(x(2, 3, 4), c(3), c(3).abs(), x(3), x(3))
    group_norm(x(1, 2), 2); group_norm(x(3), 1); group_norm(x(2, 2), 2); layer_norm(x(2, 3), [3])
    local_response_norm(x(2, 3), 2); local_response_norm(x(2, 7, 3, 2, 2), 4, 0.5, 0.6, 2)
    normalize(x(2, 3)); normalize(c(2, 3), 1, 0, out=c(2, 3)); normalize(x(2, 3, 2), dim=(0, 2))
    embedding(t([0, 3]), x(4, 2), -1); embedding(t([0, 3]), x(4, 2), 4)
    embedding(t([0]), x(4, 2), -5); embedding(t([0, 3]), x(4, 2), 0)
    embedding(t([[0, 3], [1, 1]]).t(), x(4, 2), max_norm=0.1)
    embedding_bag(t([[0, 1], [2, 2]]), x(3, 2), max_norm=0.1); embedding_bag(t([0, 1]), x(3, 2))
    embedding_bag(x(3, 2), t([0, 1]), t([0, 1])); embedding_bag(t([[0]]), x(3, 2), t([0]))
    embedding_bag(t([[0]]), x(3, 2), mode='min'); embedding_bag(t([[0]]), x(3))
    embedding_bag(t([[0]]), x(3, 2), mode='max', sparse=True)
    embedding_bag(t([0]), x(3, 2), t([[0]]))
    embedding_bag(t([[0]]), x(3, 2), per_sample_weights=x(1, 1))
    embedding_bag(t([[0]]), x(3, 2), mode='sum', per_sample_weights=x(1)); one_hot(t([0, 2]))
    one_hot(t([0, 2]), num_classes=5)
"""

IMAGES = """
    affine_grid(x(1, 2, 3), (1, 1, 3, 4)); affine_grid(x(2, 3, 4), [2, 1, 2, 3, 2], True)
    affine_grid(x(1, 2, 3), (1, 1, 1, 4), True); affine_grid(x(1, 2, 3), (1, 1, 0, 4), False)
    affine_grid(x(1, 3, 3), (1, 1, 3, 4), True); affine_grid(x(1, 2, 3), (1, 1, 3), True)
    affine_grid(c(1, 2, 3).long(), (1, 1, 3, 4), True); grid_sample(x(1, 1, 3, 3), x(1, 2, 2, 2))
    grid_sample(x(1, 1, 3, 3), x(1, 2, 2, 2), 'area'); fold(x(1, 8, 4), (3, 3), 2)
    grid_sample(x(1, 1, 3, 3), x(1, 2, 2, 2), padding_mode='wrap')
    fold(x(8, 4), 4, (2, 2), 1, 0, 2); native_channel_shuffle(c(1, 4, 2), 2)
    pad(x(2, 3), (1, 2), value=3); pad(x(1, 3), [1, 1], 'edge'); upsample(x(1, 1, 3), 5)
    upsample(x(1, 1, 3, 3), None, 1.5, 'bilinear', True)
    interpolate(x(1, 1, 3), 5, mode='bilinear'); interpolate(x(1, 1, 3, 3), 5, mode='lanczos')
    interpolate(x(1, 1, 3, 3), 5, mode='lanczos', antialias=True, align_corners=True)
    adaptive_avg_pool2d(x(2, 5, 6), (None, 3)); adaptive_avg_pool3d(x(5, 6, 4), (None, 3, 2))
    adaptive_max_pool2d(x(2, 5, 6), (2, None), True); avg_pool2d(x(1, 4, 4), 2, None, 1)
    fractional_max_pool2d(x(1, 2, 7, 7), 2); fractional_max_pool2d(x(2, 7, 7), 2, None, (0.5, 0.7))
    fractional_max_pool3d(x(2, 2, 7, 7, 7), 2, output_ratio=0.5, return_indices=True)
    fractional_max_pool2d_with_indices(x(1, 2, 7, 7), 2, 3)
    fractional_max_pool3d_with_indices(x(2, 7, 7, 7), 2, 3)
    max_unpool1d(x(1, 2), t([[1, 2]]), 2, output_size=(5,))
    max_unpool1d(x(1, 2), t([[1, 2]]), 2, 3)
    max_unpool1d(x(1, 2), t([[1, 2]]), 2, output_size=(6,))
    max_unpool1d(x(1, 1), t([[0]]), 2, 1, 4)
    max_unpool1d(x(1, 2), t([[1, 2]]), 2, output_size=(1, 4))
"""

LOSSES = """
    mse_loss(x(1), x(4)); mse_loss(x(3, 1), x(3)); l1_loss(x(3, 1), x(3)); huber_loss(x(3), x(2, 3))
    smooth_l1_loss(x(2, 3), x(3)); smooth_l1_loss(x(3), x(3), beta=0); mse_loss(x(2), x(3))
    mse_loss(x(3), x(3), reduction='elementwise_mean'); mse_loss(x(3), x(3), weight=x(1))
    huber_loss(x(3), x(3), 'sum', 0.5); huber_loss(x(3), x(3), weight=x(2))
    kl_div(x(2, 3), p(2, 3)); kl_div(x(2, 3), p(2, 3), reduction='batchmean')
    kl_div(x(), p(), reduction='batchmean'); binary_cross_entropy(p(3, 1), p(3))
    binary_cross_entropy(p(2, 3), p(2, 3), c(3)); binary_cross_entropy(p(3), p(3), c(2, 3))
    binary_cross_entropy_with_logits(x(2, 3), p(3)); gaussian_nll_loss(x(3), x(3), 0.5, True)
    gaussian_nll_loss(x(3), x(3), -0.5); gaussian_nll_loss(x(2, 3), x(2, 3), p(2), eps=0.5)
    gaussian_nll_loss(x(2, 3), x(2, 3), p(1, 1)); margin_ranking_loss(x(3), x(3), c(1, 3))
    multi_margin_loss(x(2, 3), t([0, 2]), 3); multi_margin_loss(x(2, 3), t([0, 2]), weight=c(1, 3))
    nll_loss(x(2, 3, 2), t([[0, 2], [1, 1]])); triplet_margin_loss(x(2, 3), x(2, 3), x(2, 3), 0)
    cross_entropy(x(2, 3), t([0, 2]), None, None, 2)
    triplet_margin_with_distance_loss(x(2, 3), x(2, 3), x(2, 3), distance_function=dot, swap=True)
    triplet_margin_with_distance_loss(x(2, 3), x(2, 3), x(3))
    ctc_loss(x(5, 2, 4), t([[1, 2], [3, 3]]), (5, 4), (2, 1))
    ctc_loss(x(5, 4), t([1, 0]), t(5), t(2), 3, 'sum')
    linear_cross_entropy(x(2, 3), x(4, 3), p(2, 4), ignore_index=1)
    linear_cross_entropy(x(2, 3), x(4, 2), t([0, 1]))
    linear_cross_entropy(x(3), x(4, 2, 3), t([0, 1]))
    linear_cross_entropy(x(2, 3), x(4, 3), t([0, 1]), linear_bias=x(1))
"""

# The arguments of each loss that has `size_average` and `reduce`.
LEGACY = {
    "mse_loss l1_loss smooth_l1_loss poisson_nll_loss kl_div": "x(2, 3), p(2, 3)",
    "binary_cross_entropy binary_cross_entropy_with_logits": "p(2, 3), p(2, 3)",
    "hinge_embedding_loss soft_margin_loss multilabel_soft_margin_loss": "x(2, 3), c(2, 3).sign()",
    "cross_entropy nll_loss multi_margin_loss": "x(2, 3), t([0, 2])",
    "multilabel_margin_loss": "x(2, 3), t([[0, -1, 1], [2, 1, -1]])",
    "margin_ranking_loss": "x(3), x(3), c(3).sign()",
    "cosine_embedding_loss": "x(2, 3), x(2, 3), c(2).sign()",
    "triplet_margin_loss": "x(2, 3), x(2, 3), x(2, 3)",
}
REDUCING = ["size_average=False", "reduce=False", "size_average=True", "reduction='average'"]

# What to change in a plain call of multi_head_attention_forward.
ATTENTION = """
    use_separate_proj_weight=True, **{part + '_proj_weight': x(4, 4) for part in 'qkv'}
    key_padding_mask=c(2, 5) > 1; key_padding_mask=c(2, 5) > 1, attn_mask=x(3, 5)
    attn_mask=c(4, 3, 5) > 1, average_attn_weights=False; attn_mask=c(3, 5) > 1, is_causal=True
    attn_mask=c(3, 5) > 1, is_causal=True, key_padding_mask=c(2, 5) > 1; is_causal=True
    attn_mask=c(3, 4); attn_mask=c(3, 5).long(); key_padding_mask=c(2, 4)
    static_k=x(4, 6, 2), static_v=x(4, 6, 2); static_k=x(4, 6, 3)
    bias_k=x(1, 1, 4), bias_v=x(1, 1, 4), add_zero_attn=True, attn_mask=x(3, 5); bias_k=x(1, 1, 4)
    dropout_p=0.5; dropout_p=0.5, training=False; num_heads=3; embed_dim_to_check=5
    in_proj_weight=None; in_proj_bias=None, out_proj_bias=None; use_separate_proj_weight=True
    value=x(5, 2, 4); value=x(6, 2, 4); query=memory
    query=x(3, 4), key=x(5, 4), value=x(5, 4), key_padding_mask=c(5) > 1; query=x(3, 4)
"""

TORCH = """
    randint(9, (3,), dtype=None); randint(2, 9, (3,), dtype=torch.float32, requires_grad=True)
    randint(9, size=(2,), out=t([0, 0])); get_device(c(1)); Tensor.copy_(t([1, 2]), 3)
    stft(c(64), 16, return_complex=True)
    stft(x(2, 64), 16, 4, 16, c(16), False, return_complex=True)
    stft(c(64), 16, None, None, c(16), True, 'constant', True, False, True)
    stft(c(64), 16, return_complex=True, align_to_window=False)
    Tensor.stft(x(64), 16, window=c(16), return_complex=True); Tensor.istft(c(9, 5).cfloat(), 16)
    unique_consecutive(t([1, 1, 2])); Tensor.unique_consecutive(t([1, 1, 2]), True)
    unique_consecutive(t([[1, 1, 2]]), return_counts=True, dim=1)
    Tensor.unique(t([2, 1, 2]), True, True); norm(x(2, 3), 'fro', (0, 1), True)
    norm(x(2, 3, 2), 'fro', (0, 1, 2)); norm(x(2, 3), 'nuc'); norm(x(2, 3, 2), 'nuc')
    norm(c(2, 3), 1, 0, False, c(3)); norm(x(2, 3), None); norm(x(3), 'max')
    Tensor.norm(x(2, 3), 1, 0, False, torch.float64); norm(c(2, 3).to_sparse())
    norm(x(3), keepdim=True); norm(input=x(3), p=inf); norm(c(2, 3).to_sparse(), 1)
    tensordot(x(2, 3), x(3, 2), ([1, 0], [0, 1])); tensordot(x(2, 3), x(3, 2), t(1))
    tensordot(x(2, 3), x(3, 2), t([[1], [0]])); tensordot(c(2, 3), c(3, 2), 1, c(2, 2))
    tensordot(a=x(2), b=x(2), dims=3); cdist(x(2, 3), x(4, 3), 2, 'use_mm_for_euclid_dist')
    cdist(x(30, 3), x(4, 3), compute_mode='donot_use_mm_for_euclid_dist')
    cdist(x(2, 3), x(4, 3), 2, 'mm'); meshgrid(x(2), x(3), indexing=None)
    meshgrid([x(2), x(3)], indexing='xy'); meshgrid(x(2))
    split(tensor=x(5), split_size_or_sections=2); split(x(2, 5), [1, 4], dim=1); split(x(5), t(2))
    Tensor.split(x(5), split_size=[2, 3]); einsum('ij,jk', [x(2, 3), x(3, 2)])
    einsum(x(2, 3), [0, 1], x(3, 2), [1, 30], [30, 0]); einsum(x(2, 3, 3), [..., 0, 0])
    einsum(x(2), [52]); block_diag(*[x(1, 2) for _ in range(9)])
    chain_matmul(x(2, 3), x(3, 2), x(2, 1)); atleast_1d(x(), x(2)); atleast_2d(x(), x(2))
    atleast_3d(x(2, 2), x(2)); atleast_1d(x(2)); broadcast_shapes((2, 1), 3, (4, 1, 1))
    broadcast_shapes(); broadcast_shapes((2,), (3,)); lu(x(3, 3)); Tensor.lu(c(3, 3), True, True)
    lu(c(3, 3), out=(c(0), c(0).int())); numel(x(2, 3)); unravel_index(t([1, 5]), (2, 3))
    unravel_index(t([1.0]), 3); unravel_index(t([1]), (-1,))
    sparse_coo_tensor(t([[0]]), c(1), (3,), dtype=torch.float64)
    sparse_coo_tensor([[0, 2]], [1, 2]); sparse_coo_tensor(t([[0]]).int(), c(1).double())
    sparse_coo_tensor((2, 3), dtype=torch.int32)
    sparse_coo_tensor([[5]], [1.5], (3,), check_invariants=True)
    sparse_coo_tensor([[0]], [1.5], [3], requires_grad=True, is_coalesced=True)
    sparse_csr_tensor([0, 1, 2], [1, 0], [1, 2], dtype=torch.float64)
    sparse_csc_tensor(t([0, 1]).int(), t([1]).int(), c(1).double(), (3, 1))
    sparse_bsr_tensor([0, 1], [0], c(1, 2, 2)); sparse_bsc_tensor([0, 1], [0], c(1, 2, 2), (2, 2))
    sparse_csr_tensor([0, 2], [1], [1.0], check_invariants=True)
    sparse_csr_tensor([0, 1], [1], [1.0], layout=torch.sparse_csc)
    sparse_compressed_tensor([0, 1], [1], [True], layout=torch.sparse_csc)
    Tensor.to_sparse_coo(c(2, 2)); Tensor.type(x(2), torch.float64)
    Tensor.type(x(2), torch.float32); Tensor.float(x(2)); Tensor.cpu(x(2)); Tensor.to(x(2), 'cpu')
    Tensor.to(x(2), torch.float32, copy=True); Tensor.type_as(x(2), c(1)); Tensor.long(t([1]))
    Tensor.coalesce(c(2).to_sparse()); add(t([1, 2]), 2, out=c(2)); mul(t([1, 2]), 2, out=c(2))
    sub(c(2), 2, alpha=3, out=c(2).double()); div(t([1, 2]), 2, out=c(2).double())
    div(t([5, 2]), 2, rounding_mode='floor', out=c(2)); floor_divide(t([5, 2]), 2, out=c(2))
    add(c(2), 2, out=t([1, 2]))
"""


def lines(*texts):
    return [
        call.strip()
        for text in texts
        for call in text.replace("\n", ";").split(";")
        if call.strip()
    ]


def generated():
    for n, norm in itertools.product((1, 2, 3), ("2", "1.5", "inf", "-inf")):
        image = f"(2{', 5' * n})"
        yield f"lp_pool{n}d(p{image}, {norm}, 2)"
        yield f"lp_pool{n}d(x{image}, {norm}, 3, 1, True)"
        if norm == "2":
            yield f"max_pool{n}d_with_indices(x{image}, 2)"
            yield f"adaptive_max_pool{n}d_with_indices(x{image}, 2)"
    for (names, args), option in itertools.product(LEGACY.items(), REDUCING):
        yield from (f"{name}({args}, {option})" for name in names.split())
    for name, mode in itertools.product(("mse", "l1", "huber"), ("none", "mean", "sum")):
        yield f"{name}_loss(x(2, 3), x(3), reduction='{mode}', weight=p(2, 3))"
    for options, weights in itertools.product(lines(ATTENTION), (True, False)):
        yield f"multi_head_attention_forward(**attention(need_weights={weights}, {options}))"


FUNCTIONAL = [*lines(ACTIVATIONS, LAYERS, IMAGES, LOSSES), *generated()]
TOP_LEVEL = lines(TORCH)


def x(*shape):
    return torch.randn(shape, requires_grad=True)


def read(text):
    """The name, arguments and keywords of a call."""
    torch.manual_seed(0)
    memory = x(5, 2, 4)
    attention = {"query": x(3, 2, 4), "key": memory, "value": memory, "embed_dim_to_check": 4}
    attention |= {"num_heads": 2, "in_proj_weight": x(12, 4), "in_proj_bias": x(12)}
    attention |= {"bias_k": None, "bias_v": None, "add_zero_attn": False, "dropout_p": 0.0}
    attention |= {"out_proj_weight": x(4, 4), "out_proj_bias": x(4)}
    names = {
        "x": x,
        "p": lambda *shape: torch.rand(shape, requires_grad=True),
        "c": lambda *shape: torch.randn(shape),
        "f8": lambda: torch.randn(16, 16).to(torch.float8_e4m3fn),
        "t": torch.tensor,
        "dot": lambda a, b: (a * b).sum(-1),
        "attention": lambda **options: attention | options,
        "memory": memory,
        "inf": math.inf,
        "torch": torch,
        "Scaling": torch.nn.functional.ScalingType,
        "given": lambda *args, **kwargs: (args, kwargs),
    }
    name, rest = text.split("(", 1)
    return name, *eval(f"given({rest}", names)
