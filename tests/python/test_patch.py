"""griffin.patch: a patched model is held to an unpatched copy, whatever is done to both."""

import copy
import pickle
import sys

import pytest
from kinds import require_gpu
from test_model_families import BASE, FAMILIES
from tiny_models import GPT2, TOLERANCES
from tiny_peers import random_peer

import griffin

transformers = pytest.importorskip("transformers", minversion="5")

import torch  # noqa: E402
from torch.testing import assert_close  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

DYNAMIC = {"max_position_embeddings": 8, "rope_scaling": {"rope_type": "dynamic", "factor": 3.0}}
LONG = {"original_max_position_embeddings": 16, "max_position_embeddings": 128}
DECODERS = {
    "llama": BASE,
    "llama, dynamic RoPE": BASE | DYNAMIC,
    "mistral": BASE | {"model_type": "mistral", "sliding_window": 5},
    "gpt2": GPT2 | {"bos_token_id": None, "eos_token_id": None},
    "phi3, longrope": FAMILIES["phi3, longrope"][0] | LONG,
    **{n: FAMILIES[n][0] for n in ("qwen3", "gemma3, scaled", "smollm3, sliding", "yarn")},
}
TOKENS = torch.randint(2, 101, (2, 20), generator=torch.Generator().manual_seed(0))
PADDED = (torch.arange(20) >= torch.tensor([[0], [6]])).long()


class Operators(TorchDispatchMode):
    """Notes which of Griffin's run."""

    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "griffin":
            self.names.add(operator.overloadpacket.__name__.removesuffix("_into"))
        return operator(*args, **kwargs)


def pair(config=BASE, auto_class="AutoModelForCausalLM"):
    """The original and a patched copy."""
    original = random_peer(config, auto_class).requires_grad_(True)
    patched = copy.deepcopy(original)
    assert not griffin.patch(patched).left
    return original, patched


def logits(model, **options):
    return model(TOKENS.to(model.device), **options).logits


def assert_agree(models, run=logits, dtype="float32"):
    with torch.no_grad():
        expected, actual = map(run, models)
    assert_close(actual, expected, rtol=0, atol=TOLERANCES[dtype])


def operators_of(model, run=logits):
    with torch.no_grad(), Operators() as operators:
        run(model)
    return operators.names


def empty_cache(model):
    return transformers.DynamicCache(config=model.config)


def in_steps(model, cache, mask):
    """A prompt, a further piece, and single tokens. Padding's own logits mean nothing."""
    tokens, pieces = TOKENS.to(model.device), []
    mask = None if mask is None else mask.to(model.device)
    for start, end in [(0, 12), (12, 17), (17, 18), (18, 19), (19, 20)]:
        seen = None if mask is None else mask[:, :end]
        pieces.append(
            model(tokens[:, start:end], attention_mask=seen, past_key_values=cache).logits
        )
    return torch.cat(pieces, 1) * (1 if mask is None else mask[..., None])


@pytest.mark.parametrize("family", DECODERS)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_every_cache_and_mask(family, dtype, device):
    models = [model.to(device, getattr(torch, dtype)) for model in pair(DECODERS[family])]
    assert_agree(models, dtype=dtype)
    for mask in (None, PADDED):
        for cache in (
            empty_cache,
            lambda model: transformers.DynamicCache(),  # It keeps what a window hides.
            lambda model: transformers.StaticCache(model.config, max_cache_len=32),
        ):
            assert_agree(models, lambda m, c=cache, mask=mask: in_steps(m, c(m), mask), dtype)
    mlp = {"gemma3, scaled": {"linear", "gelu_tanh_mul"}}.get(family, {"swiglu_mlp"})
    wanted = {"ffn", "layer_norm"} if family == "gpt2" else {"rms_norm", "rope", *mlp}
    names = operators_of(models[1], lambda model: in_steps(model, empty_cache(model), PADDED))
    assert names == {"attention", *wanted}
    assert not operators_of(models[0])


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta"])
def test_encoders(family, device):
    models = [
        m.to(device) for m in pair(BASE | {"model_type": family, "pad_token_id": 1}, "AutoModel")
    ]
    for mask in (None, PADDED.flip(1).to(device)):
        assert_agree(models, lambda m, mask=mask: m(TOKENS.to(device), mask).last_hidden_state)
    names = operators_of(models[1], lambda model: model(TOKENS.to(device)))
    assert names == {"attention", "layer_norm", "linear"}


@pytest.mark.parametrize(
    "options",
    [
        {"attention_mask": torch.randn(2, 1, 20, 20, generator=torch.Generator().manual_seed(0))},
        {"attention_mask": torch.ones(2, 1, 20, 20, dtype=torch.bool)},
        {"position_ids": torch.arange(20)[None] % 7, "use_cache": False},  # Packed sequences.
        {"position_ids": torch.arange(20)[None] / 2},
        {"is_causal": False},
    ],
)
def test_unusual_masks_and_positions(options):
    assert_agree(pair(), lambda model: logits(model, **options))


def test_generation():
    models, options = pair(), {"max_new_tokens": 5, "do_sample": False, "pad_token_id": 0}
    assert_agree(
        models, lambda m: m.generate(TOKENS, attention_mask=PADDED, num_beams=2, **options)
    )
    models[1].set_attn_implementation("paged|griffin")  # As generate_batch does.
    assert models[1].config._attn_implementation == "paged|sdpa"


def test_cuda_generation_compiles_its_steps():
    require_gpu()
    original, patched = (model.cuda() for model in pair())
    options = {"attention_mask": PADDED.cuda(), "max_new_tokens": 5, "do_sample": False}
    options |= {"pad_token_id": 0, "output_logits": True, "return_dict_in_generate": True}
    expected = original.generate(TOKENS.cuda(), **options).logits
    actual = patched.generate(TOKENS.cuda(), cache_implementation="static", **options).logits
    assert_close(actual, expected, rtol=0, atol=TOLERANCES["float32"])


@pytest.mark.parametrize("trained", ["", "embed_tokens", "layers.1.mlp.up_proj", "k_proj"])
def test_gradients_are_the_originals(trained):
    gradients = []
    for model in pair():
        for name, parameter in model.named_parameters():
            parameter.requires_grad_(trained in name)
        model(TOKENS, labels=TOKENS).loss.backward()
        gradients.append([parameter.grad for parameter in model.parameters()])
    assert_close(*gradients)


class Adapted(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) + x[..., :1]


class Doubled(torch.nn.Module):
    def forward(self, weight):
        return 2 * weight


class Quantized(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            if function is torch.nn.functional.linear:
                return function(args[0], (args[1] * 8).round() / 8)
            return super().__torch_function__(function, types, args, kwargs)


def double(module, inputs, output):
    return 2 * output


def drop_rotation(module, args, kwargs):
    kwargs["position_embeddings"][1].zero_()


def quantize(linear):
    weight = linear.weight.detach().as_subclass(Quantized)
    del linear.weight
    linear.weight = weight


CHANGES = {
    "a hook on a projection": lambda layer: layer.mlp.up_proj.register_forward_hook(double),
    "a hook on the activation": lambda layer: layer.mlp.act_fn.register_forward_hook(double),
    "a hook on the MLP": lambda layer: layer.mlp.register_forward_hook(double),
    "a pre-hook": lambda layer: layer.mlp.down_proj.register_forward_pre_hook(lambda _, x: -x[0]),
    "a hook that edits RoPE's table": lambda layer: layer.register_forward_pre_hook(
        drop_rotation, with_kwargs=True
    ),
    "an adapter": lambda layer: setattr(layer.mlp.gate_proj, "__class__", Adapted),
    "a new forward": lambda layer: setattr(layer.mlp.act_fn, "forward", torch.tanh),
    "a bias": lambda layer: setattr(layer.mlp.up_proj, "bias", torch.nn.Parameter(torch.ones(88))),
    "a parametrization": lambda layer: torch.nn.utils.parametrize.register_parametrization(
        layer.mlp.up_proj, "weight", Doubled()
    ),
    "a quantised weight": lambda layer: quantize(layer.mlp.up_proj),
    "a weight changed in place": lambda layer: layer.mlp.up_proj.weight.data.mul_(2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_patching_takes_effect(change):
    models = pair()
    with torch.inference_mode():
        before = logits(models[1])
    for model in models:
        CHANGES[change](model.model.layers[0])
    assert_agree(models, torch.inference_mode()(logits))
    assert (logits(models[0]) - before).abs().max() > 10 * TOLERANCES["float32"]


def test_a_global_hook_or_a_new_method_takes_effect(monkeypatch):
    models = pair()
    with torch.nn.modules.module.register_module_forward_hook(
        lambda module, _, output: -output if isinstance(module, torch.nn.Linear) else None
    ):
        assert_agree(models)
    monkeypatch.setattr(type(models[0].model.norm), "forward", lambda _, x: x)
    assert_agree(models)


def test_types_and_modes_that_it_leaves_to_the_original():
    models = pair(BASE | {"attention_dropout": 0.5})
    with torch.autocast("cpu"):
        assert_agree(models)
    assert_agree(models, lambda model: (torch.manual_seed(0), logits(model.train()))[1])
    assert_agree(models, lambda model: logits(model.eval().double()))
    assert_agree(models, lambda model: logits(model.float(), output_hidden_states=True))


@pytest.mark.filterwarnings("ignore:.*(nested tensors|Sparse CSR)")
def test_sparse_and_nested_tensors_are_left_to_the_original():
    models = pair()
    for model in models:
        linear = model.model.layers[0].mlp.up_proj
        linear.weight = torch.nn.Parameter(linear.weight.detach().to_sparse_csr())
    assert_agree(models)
    models = pair(DECODERS["gpt2"])
    x = torch.nested.nested_tensor([torch.randn(n, models[0].config.hidden_size) for n in (2, 3)])
    assert_agree(models, lambda model: model.transformer.ln_f(x).unbind())


def test_a_gpu_that_griffin_lacks_is_left_to_the_original(monkeypatch):
    from griffin._transformers import checks

    mode, hollow = torch._subclasses.FakeTensorMode(), torch.empty(2, device="meta")
    x = torch._subclasses.FakeTensor(mode, hollow, torch.device("cuda:0"))
    for usable in ("cuda:0", "cuda:1"):
        monkeypatch.setattr(checks, "_devices", lambda usable=usable: ["cpu", usable])
        assert checks.serves(x) == (usable == "cuda:0")


def test_the_model_can_still_be_saved_and_copied(tmp_path):
    original, patched = pair()
    assert_close(patched.state_dict(), original.state_dict(), rtol=0, atol=0)
    for model in (copy.deepcopy(patched), pickle.loads(pickle.dumps(patched))):
        assert operators_of(model) == operators_of(patched)
        assert_agree([original, model])
    patched.save_pretrained(tmp_path)
    assert "griffin" not in (tmp_path / "config.json").read_text()
    assert_agree([original, type(original).from_pretrained(tmp_path)])
    negated = {name: -weight for name, weight in original.state_dict().items()}
    for model in (original, patched):
        model.load_state_dict(negated, assign=True)
    assert_agree([original, patched])


def test_the_report():
    model = random_peer(BASE, "AutoModelForCausalLM")
    model.model.layers[1].mlp.up_proj.register_forward_hook(double)
    addresses = [each.data_ptr() for each in (*model.parameters(), *model.buffers())]
    report = griffin.patch(model)
    assert str(report).splitlines() == [
        "Replaced model.layers.0.self_attn and 1 more: attention",
        "Replaced model.layers.0.mlp: gated MLP",
        "Replaced model.layers.0.input_layernorm and 4 more: rms_norm",
        "Replaced model.rotary_emb: rope",
        "Left model.layers.1.mlp: its up_proj has a hook",
    ]
    classes = [type(module) for module in model.modules()]
    assert griffin.patch(model) == report
    assert [type(module) for module in model.modules()] == classes
    assert [each.data_ptr() for each in (*model.parameters(), *model.buffers())] == addresses


def test_what_it_cannot_serve_is_left(monkeypatch):
    model = random_peer(BASE, "AutoModelForCausalLM")
    model.set_attn_implementation("eager")
    assert "'eager'" in griffin.patch(torch.nn.Sequential(model)).left["0.model.layers.0.self_attn"]
    assert len(model(TOKENS, output_attentions=True).attentions) == 2
    report = griffin.patch(random_peer(BASE | {"model_type": "olmo"}, "AutoModel"))
    assert str(report) == "Left the model: OlmoModel is of no family that Griffin supports"
    with pytest.raises(TypeError, match="model is of type str"):
        griffin.patch("gpt2")
    with monkeypatch.context() as context, pytest.raises(TypeError, match="model is of type str"):
        context.delitem(sys.modules, "torch")  # Importing transformers does not import it.
        griffin.patch("gpt2")


def test_a_patched_model_compiles_to_one_graph(device):
    original, patched = (model.to(device) for model in pair(BASE | {"num_hidden_layers": 1}))
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph.code)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    models = [original, torch.compile(patched, backend=backend, fullgraph=True)]
    assert_agree(models)
    assert_agree(models, lambda model: logits(model, attention_mask=PADDED.flip(1).to(device)))
    assert "griffin.attention" in graphs[0]
    assert all("griffin.swiglu_mlp" in code for code in graphs)


@torch.no_grad()
def test_a_patched_model_is_exported():
    original, patched = pair(BASE | {"num_hidden_layers": 1})
    options = {"use_cache": False, "return_dict": False}
    exported = torch.export.export(patched, (TOKENS.flip(1),), options).module()
    assert "griffin.swiglu_mlp" in exported.code
    assert_close(exported(TOKENS, **options), original(TOKENS, **options))
