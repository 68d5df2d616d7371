"""Tiny random checkpoints, and a float64 forward pass that shares nothing with the library."""

import json
import math
import struct

import numpy as np

# The logits have a deviation of about one. A 16-bit type gets 32 of its roundings.
TOLERANCES = {"float32": 1e-4, "float16": 32 * 2**-11, "bfloat16": 32 * 2**-8}

GPT2 = {
    "model_type": "gpt2",
    "vocab_size": 101,
    "n_embd": 48,
    "n_head": 3,
    "n_layer": 2,
    "n_positions": 96,
}
LLAMA = {
    "model_type": "llama",
    "vocab_size": 101,
    "hidden_size": 64,
    "intermediate_size": 88,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 96,
}


def gpt2_shapes(config):
    hidden = config["n_embd"]
    wide = config.get("n_inner") or 4 * hidden
    affine = {"ln_f": (hidden,)}
    for layer in range(config["n_layer"]):
        affine |= {
            f"h.{layer}.ln_1": (hidden,),
            f"h.{layer}.ln_2": (hidden,),
            f"h.{layer}.attn.c_attn": (hidden, 3 * hidden),
            f"h.{layer}.attn.c_proj": (hidden, hidden),
            f"h.{layer}.mlp.c_fc": (hidden, wide),
            f"h.{layer}.mlp.c_proj": (wide, hidden),
        }
    return {
        "transformer.wte.weight": (config["vocab_size"], hidden),
        "transformer.wpe.weight": (config["n_positions"], hidden),
        **{f"transformer.{name}.weight": shape for name, shape in affine.items()},
        **{f"transformer.{name}.bias": shape[-1:] for name, shape in affine.items()},
    }


def llama_shapes(config):
    hidden, wide = config["hidden_size"], config["intermediate_size"]
    size = config.get("head_dim") or hidden // config["num_attention_heads"]
    q, kv = size * config["num_attention_heads"], size * config["num_key_value_heads"]
    biased = "qkvo" if config.get("attention_bias") else "qkv" * (config["model_type"] == "qwen2")
    attention = {"q": (q, hidden), "k": (kv, hidden), "v": (kv, hidden), "o": (hidden, q)}
    block = {
        "input_layernorm.weight": (hidden,),
        "post_attention_layernorm.weight": (hidden,),
        "mlp.gate_proj.weight": (wide, hidden),
        "mlp.up_proj.weight": (wide, hidden),
        "mlp.down_proj.weight": (hidden, wide),
        **{f"self_attn.{name}_proj.weight": shape for name, shape in attention.items()},
        **{f"self_attn.{name}_proj.bias": attention[name][:1] for name in biased},
    }
    return {
        "model.embed_tokens.weight": (config["vocab_size"], hidden),
        "model.norm.weight": (hidden,),
        **{
            f"model.layers.{layer}.{name}": shape
            for layer in range(config["num_hidden_layers"])
            for name, shape in block.items()
        },
    }


def random_tensors(config):
    """Multiples of 1/256 below one, which all three types hold exactly."""
    gpt2 = config["model_type"] == "gpt2"
    shapes = gpt2_shapes(config) if gpt2 else llama_shapes(config)
    if not config.get("tie_word_embeddings", gpt2):
        shapes["lm_head.weight"] = next(iter(shapes.values()))
    random = np.random.default_rng(1)
    tensors = {}
    for name, shape in shapes.items():
        is_scale = len(shape) == 1 and name.endswith("weight")
        low, high = (160, 256) if is_scale else (-64, 65)
        tensors[name] = (random.integers(low, high, shape) / 256).astype(np.float32)
    return tensors


def join_safetensors(header, data):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def split_safetensors(contents):
    end = 8 + struct.unpack_from("<Q", contents)[0]
    return json.loads(bytes(contents[8:end])), contents[end:]


KEPT_TYPES = {"bool": "BOOL", "float16": "F16", "float8_e4m3fn": "F8_E4M3", "int32": "I32"}


def write_safetensors(path, tensors, stored="F32"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        if values.dtype.name in KEPT_TYPES:
            kind, raw = KEPT_TYPES[values.dtype.name], values
        elif stored == "BF16":
            kind, raw = stored, (values.view(np.uint32) >> 16).astype(np.uint16)
        else:
            kind, raw = stored, values.astype({"F32": np.float32, "F16": np.float16}[stored])
        offsets = [len(data), len(data) + raw.nbytes]
        header[name] = {"dtype": kind, "shape": values.shape, "data_offsets": offsets}
        data += raw.tobytes()
    path.write_bytes(join_safetensors(header, data))


def write_model(folder, config, tensors=None, stored="F32", shards=1):
    tensors = tensors or random_tensors(config)
    (folder / "config.json").write_text(json.dumps(config))
    if shards == 1:
        write_safetensors(folder / "model.safetensors", tensors, stored)
        return tensors
    places = {name: f"model-{i % shards}.safetensors" for i, name in enumerate(tensors)}
    for file in set(places.values()):
        shard = {name: tensors[name] for name in tensors if places[name] == file}
        write_safetensors(folder / file, shard, stored)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return tensors


def random_tokens(count, vocabulary=101):
    return np.random.default_rng(count).integers(0, vocabulary, count).tolist()


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def attend(q, k, v, scale, window=None):
    """[tokens, heads, size] each. The queries are the last tokens."""
    k, v = (np.repeat(x, q.shape[1] // k.shape[1], 1).swapaxes(0, 1) for x in (k, v))
    scores = q.swapaxes(0, 1) @ k.swapaxes(1, 2) * scale
    visible = np.tri(len(q), k.shape[1], k.shape[1] - len(q), dtype=bool)
    if window:
        visible &= ~np.tri(len(q), k.shape[1], k.shape[1] - len(q) - window, dtype=bool)
    return (softmax(np.where(visible, scores, -np.inf)) @ v).swapaxes(0, 1).reshape(len(q), -1)


def gpt2_logits(config, tensors, tokens):
    w = {name.removeprefix("transformer."): x for name, x in tensors.items()}

    def norm(x, name):
        deviation = np.sqrt(x.var(-1, keepdims=True) + config.get("layer_norm_epsilon", 1e-5))
        return (x - x.mean(-1, keepdims=True)) / deviation * w[f"{name}.weight"] + w[f"{name}.bias"]

    def dense(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    def gelu(x):
        if config.get("activation_function") == "gelu":
            return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))

    x = w["wte.weight"][tokens].astype(float) + w["wpe.weight"][: len(tokens)]
    for layer in range(config["n_layer"]):
        at = f"h.{layer}"
        qkv = dense(norm(x, f"{at}.ln_1"), f"{at}.attn.c_attn")
        q, k, v = qkv.reshape(len(x), 3, config["n_head"], -1).swapaxes(0, 1)
        scale = q.shape[-1] ** -0.5 if config.get("scale_attn_weights", True) else 1
        if config.get("scale_attn_by_inverse_layer_idx"):
            scale /= layer + 1
        x = x + dense(attend(q, k, v, scale), f"{at}.attn.c_proj")
        x = x + dense(gelu(dense(norm(x, f"{at}.ln_2"), f"{at}.mlp.c_fc")), f"{at}.mlp.c_proj")
    return norm(x, "ln_f") @ w.get("lm_head.weight", w["wte.weight"]).T


def rope_frequencies(config, size):
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    plain = rope.get("rope_theta", config.get("rope_theta", 1e4)) ** (-np.arange(0, size, 2) / size)
    slowed = plain / rope.get("factor", 1)
    if rope.get("rope_type") != "llama3":
        return slowed
    turns = rope["original_max_position_embeddings"] * plain / (2 * np.pi)
    kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return kept * plain + (1 - kept) * slowed


def window_of(config, layer):
    if "layer_types" in config:
        slides = config["layer_types"][layer] == "sliding_attention"
    elif config["model_type"] == "qwen2":
        slides = config.get("use_sliding_window") and layer >= config.get("max_window_layers", 28)
    else:
        slides = True
    return config.get("sliding_window") if slides else None


def llama_logits(config, tensors, tokens, last=None):
    """With `last`, a model of one layer computes only that many rows."""
    w = {name.removeprefix("model."): x for name, x in tensors.items()}
    size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    turn = np.exp(1j * np.arange(len(tokens))[:, None, None] * rope_frequencies(config, size))

    def norm(x, name):
        squares = (x * x).mean(-1, keepdims=True)
        return x / np.sqrt(squares + config.get("rms_norm_eps", 1e-6)) * w[f"{name}.weight"]

    def dense(x, name):
        return x @ w[f"{name}_proj.weight"].T + w.get(f"{name}_proj.bias", 0)

    def rope(x):
        turned = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * turn
        return np.concatenate([turned.real, turned.imag], -1)

    x = w["embed_tokens.weight"][tokens].astype(float)
    rows = slice(-(last or len(tokens)), None)
    for layer in range(config["num_hidden_layers"]):
        at = f"layers.{layer}"
        y = norm(x, f"{at}.input_layernorm")
        q, k, v = (dense(y, f"{at}.self_attn.{n}").reshape(len(y), -1, size) for n in "qkv")
        attended = attend(rope(q)[rows], rope(k), v, size**-0.5, window_of(config, layer))
        x = x[rows] + dense(attended, f"{at}.self_attn.o")
        y = norm(x, f"{at}.post_attention_layernorm")
        gate = dense(y, f"{at}.mlp.gate")
        x = x + dense(gate / (1 + np.exp(-gate)) * dense(y, f"{at}.mlp.up"), f"{at}.mlp.down")
    return norm(x, "norm") @ w.get("lm_head.weight", w["embed_tokens.weight"]).T


def expected_logits(config, tensors, tokens):
    forward = gpt2_logits if config["model_type"] == "gpt2" else llama_logits
    return forward(config, tensors, tokens)


LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
# Every option that changes the arithmetic.
CONFIGS = {
    "gpt2": GPT2,
    "gpt2 erf": GPT2 | {"activation_function": "gelu", "n_inner": 50, "layer_norm_epsilon": 0.01},
    "gpt2 unscaled": GPT2 | {"scale_attn_weights": False, "tie_word_embeddings": False},
    "gpt2 scaled by layer": GPT2 | {"scale_attn_by_inverse_layer_idx": True},
    "llama": LLAMA,
    "llama tied": LLAMA | {"tie_word_embeddings": True, "rms_norm_eps": 0.01, "rope_theta": 500},
    "llama biased": LLAMA | {"attention_bias": True, "head_dim": 10, "num_key_value_heads": 1},
    "llama linear": LLAMA | {"rope_scaling": {"type": "linear", "factor": 4.0}},
    "llama3, transformers 4": LLAMA | {"rope_theta": 900.0, "rope_scaling": LLAMA3_ROPE},
    "llama3, transformers 5": LLAMA | {"rope_parameters": LLAMA3_ROPE | {"rope_theta": 900.0}},
    "mistral": LLAMA | {"model_type": "mistral", "sliding_window": 80},
    "qwen2": LLAMA | {"model_type": "qwen2", "sliding_window": 8, "use_sliding_window": False},
}
QWEN2 = CONFIGS["qwen2"] | {"use_sliding_window": True}
FULL, SLIDING = "full_attention", "sliding_attention"
# Configs, and how many positions they can take.
CONTEXTS = {
    "an old class name": (LLAMA | {"architectures": ["LLaMAForCausalLM"]}, 96),
    "linear RoPE": (CONFIGS["llama linear"], 384),
    "llama3 RoPE": (CONFIGS["llama3, transformers 4"], 96),
    "no layer slides": (QWEN2 | {"max_window_layers": 2}, 96),
    "no layer slides by default": (QWEN2, 96),
    "the last layer slides": (QWEN2 | {"max_window_layers": 1}, 96),
    "layer_types, all full": (QWEN2 | {"max_window_layers": 0, "layer_types": [FULL, FULL]}, 96),
    "layer_types, one sliding": (QWEN2 | {"layer_types": [FULL, SLIDING]}, 96),
    "a window beyond the context": (
        QWEN2 | {"layer_types": [SLIDING] * 2, "sliding_window": 99},
        96,
    ),
    "mistral with layer_types": (
        CONFIGS["mistral"] | {"head_dim": 16, "layer_types": [FULL] * 2},
        96,
    ),
    "mistral slides": (CONFIGS["mistral"] | {"sliding_window": 5}, 96),
    "llama ends at a window": (LLAMA | {"sliding_window": 8}, 8),
    "mistral without a window": (CONFIGS["mistral"] | {"sliding_window": None}, 96),
}
# Llama 3's own scaling, for positions beyond its original context.
LONG_LLAMA3 = LLAMA | {
    "num_hidden_layers": 1,
    "max_position_embeddings": 131072,
    "rope_theta": 500000.0,
    "rope_scaling": LLAMA3_ROPE | {"factor": 32.0, "original_max_position_embeddings": 8192},
}
