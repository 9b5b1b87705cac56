"""Whole models, tiny and with random weights. Each has something that no other test has."""

import torch
import transformers
from torch import nn
from torch.export import Dim

TOLERANCE = (1e-4, 1e-5)
ANY_BATCH_AND_LENGTH = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}


class LanguageModel(nn.Module):
    def __init__(self, kind, **options):
        super().__init__()
        config = transformers.AutoConfig.for_model(
            kind,
            vocab_size=64,
            hidden_size=32,
            intermediate_size=48,
            num_hidden_layers=1,
            num_attention_heads=4,
            initializer_range=0.2,
            **options,
        )
        self.model = transformers.AutoModelForCausalLM.from_config(config).eval()

    def forward(self, tokens, mask):
        return self.model(tokens, attention_mask=mask, use_cache=False).logits


def padded_text(batch, length):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[0, -2:] = 0
    return torch.randint(64, (batch, length)), mask


def test_a_mixture_of_experts_has_one_plan_for_every_routing(wick):
    wick.check_module(
        LanguageModel("mixtral", num_key_value_heads=2, num_local_experts=6, sliding_window=4),
        *padded_text(2, 7),
        dynamic_shapes=(ANY_BATCH_AND_LENGTH,) * 2,
        also=[padded_text(3, 11)],
        tolerance=TOLERANCE,
    )
    plan = wick.command("inspect", "module.pt2", "--plan").stdout
    assert plan.count("grouped_matmul") == 2 and "lm_head" in plan


def test_a_state_space_model(wick):
    model = LanguageModel("mamba", state_size=4)
    wick.check_module(model, *padded_text(2, 5), tolerance=TOLERANCE)


class GraphAttention(nn.Module):
    """Its softmax is over each node's edges, and how many edges count depends on the data."""

    def __init__(self):
        super().__init__()
        self.project = nn.Linear(8, 16)
        self.score = nn.Linear(32, 1)

    def forward(self, nodes, edges):
        source, target = edges[:, edges[0] != edges[1]]
        nodes = self.project(nodes)
        scores = self.score(torch.cat([nodes[source], nodes[target]], 1))
        zeros = nodes.new_zeros(len(nodes), 1)
        highest = zeros.scatter_reduce(0, target[:, None], scores, "amax", include_self=False)
        weights = (scores - highest[target]).exp()
        weights = weights / zeros.index_add(0, target, weights)[target]
        return torch.zeros_like(nodes).index_add_(0, target, weights * nodes[source])


def test_a_graph_network(wick):
    nodes = torch.randn(9, 8)
    wick.check_module(
        GraphAttention(),
        nodes,
        torch.randint(9, (2, 20)),
        also=[(nodes, torch.randint(2, (2, 20)))],
        tolerance=TOLERANCE,
    )


def test_multihead_attention_with_every_option(wick):
    model = nn.MultiheadAttention(16, 2, kdim=8, vdim=12, add_bias_kv=True, add_zero_attn=True)
    masks = {
        "key_padding_mask": torch.arange(7) >= torch.tensor([[7], [4]]),
        "attn_mask": torch.ones(5, 7, dtype=torch.bool).triu(2),
    }
    inputs = torch.randn(5, 2, 16), torch.randn(7, 2, 8), torch.randn(7, 2, 12)
    wick.check_module(model.eval(), *inputs, kwargs=masks, tolerance=TOLERANCE)


def test_a_video_network(wick):
    model = nn.Sequential(
        nn.Conv3d(3, 16, (3, 5, 5), stride=(1, 2, 2), padding=(1, 2, 2)),
        nn.BatchNorm3d(16),
        nn.ReLU(inplace=True),
        nn.MaxPool3d((1, 3, 3), stride=(1, 2, 2), padding=(0, 1, 1)),
        nn.Conv3d(16, 16, 3, padding=1, groups=16),
        nn.InstanceNorm3d(16, affine=True),
        nn.PReLU(16),
        nn.ConvTranspose3d(16, 8, 2, stride=2),
        nn.Upsample(scale_factor=1.5, mode="trilinear"),
        nn.AdaptiveAvgPool3d((1, 5, 5)),
    )
    wick.check_module(model.eval(), torch.randn(2, 3, 4, 16, 16), tolerance=TOLERANCE)
