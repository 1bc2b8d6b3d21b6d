"""Turn a checkpoint (safetensors) into an ONNX model with 8-bit weights, without torch.

This runs as a script, `convert.py CHECKPOINT TARGET`, so that its gigabytes are freed when it ends.
"""

import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import ml_dtypes  # noqa: F401  (it gives numpy the bfloat16 that checkpoints use)
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

ROWS_AT_ONCE = 4_096
PAGE = 65_536  # weights that start on a page can be mapped into memory, on any system
LARGEST_INLINE = 1_024

_CONTRIB_OPERATORS = ("MatMulIntegerToFloat", "GroupQueryAttention", "QuickGelu", "FastGelu")
# The models' own chat templates insert today's date, and SmolLM3's thinks aloud. These do neither.
_CHATML = {"before": "<|im_start|>{role}\n", "after": "<|im_end|>\n", "opening": ""}
_CHATS = {
    "llama": _CHATML,
    "smollm3": _CHATML | {"opening": "<think>\n\n</think>\n"},
    "granite": {
        "before": "<|start_of_role|>{role}<|end_of_role|>",
        "after": "<|end_of_text|>\n",
        "opening": "",
    },
}


class Graph:
    """An ONNX graph being built. Values go by name, and weights are written straight to disk."""

    def __init__(self, checkpoint: Path, weights: BinaryIO) -> None:
        self.config: dict[str, Any] = json.loads((checkpoint / "config.json").read_bytes())
        self.proto = onnx.GraphProto(name="judge")
        self._weights = weights
        self.shards: dict[str, Path] = {}
        for shard in checkpoint.glob("*.safetensors"):
            with safe_open(shard, "numpy") as tensors:
                self.shards |= dict.fromkeys(tensors.keys(), shard)

    def input(self, name: str, kind: int = TensorProto.FLOAT) -> str:
        """Declare an input."""
        self.proto.input.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def output(self, name: str) -> str:
        """Declare an output."""
        self.proto.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        return name

    def op(self, kind: str, *inputs: Any, outputs: Sequence[str] = (), **attributes: Any) -> str:
        """Add an operator, and return its first output's name. Non-str inputs are constants."""
        names = [x if isinstance(x, str) else self._constant(np.asarray(x)) for x in inputs]
        outputs = outputs or [f"value{len(self.proto.node)}"]
        domain = "com.microsoft" if kind in _CONTRIB_OPERATORS else ""
        self.proto.node.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs[0]

    def read(self, module: str) -> NDArray[Any]:
        """Return a module's weights as the checkpoint has them."""
        # A shard that stayed open would keep all that was read from it in memory.
        with safe_open(self.shards[f"{module}.weight"], "numpy") as tensors:
            return np.asarray(tensors.get_tensor(f"{module}.weight"))

    def embed(self, ids: str, module: str, times: float = 1) -> str:
        """Look up each token's vector."""
        rows, scales = self._in_8_bits(module)
        vectors = self.op("Cast", self.op("Gather", rows, ids), to=TensorProto.FLOAT)
        return self.op("Mul", vectors, self.op("Gather", scales[:, None] * times, ids))

    def norm(self, x: str, module: str) -> str:
        """Divide each vector by its root mean square, and multiply by the module's weights."""
        epsilon = self.config.get("rms_norm_eps") or self.config["layer_norm_epsilon"]
        weights = self.read(module).astype(np.float32)
        return self.op("SimplifiedLayerNormalization", x, weights, epsilon=epsilon)

    def rounded(self, x: str) -> tuple[str, str]:
        """Quantize each token's vector to 8 bits. Return the values, and each vector's scale."""
        largest = self.op("ReduceMax", self.op("Abs", x), [-1])
        scale = self.op("Div", self.op("Max", largest, np.float32(1e-12)), np.float32(127))
        steps = self.op("Div", x, scale)
        return self.op("QuantizeLinear", steps, np.float32(1), np.uint8(128)), scale

    def linear(self, rounded: tuple[str, str], *modules: str, times: float = 1) -> str:
        """Multiply by each module's weights, and concatenate the results."""
        (x, scale), (rows, scales) = rounded, self._in_8_bits(*modules)
        product = self.op(
            "MatMulIntegerToFloat", x, rows.T, np.float32(1), scales * times, np.uint8(128)
        )
        return self.op("Mul", product, scale)

    def _in_8_bits(self, *modules: str) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
        blocks, scales = [], []
        for weights in map(self.read, modules):
            for start in range(0, len(weights), ROWS_AT_ONCE):
                rows = weights[start : start + ROWS_AT_ONCE].astype(np.float32)
                scales.append(np.abs(rows).max(axis=1).clip(min=1e-12) / 127)
                rows /= scales[-1][:, None]
                blocks.append(np.rint(rows, out=rows).astype(np.int8))
        return np.concatenate(blocks), np.concatenate(scales)

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self.proto.initializer)}"
        if array.nbytes <= LARGEST_INLINE:
            self.proto.initializer.append(numpy_helper.from_array(array, name))
            return name
        offset = self._weights.seek(-self._weights.tell() % PAGE, 1)
        self._weights.write(np.ascontiguousarray(array).data)
        tensor = self.proto.initializer.add(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in {"location": "weights", "offset": offset, "length": array.nbytes}.items():
            tensor.external_data.add(key=key, value=str(value))
        return name


def convert(checkpoint: Path, target: Path) -> None:
    """Write the model, its tokenizer and its configuration to a new folder."""
    target.mkdir()
    with (target / "weights").open("wb") as weights:
        graph = Graph(checkpoint, weights)
        config, family = graph.config, graph.config.get("model_type")
        if family == "t5" and config.get("feed_forward_proj") == "gated-gelu":
            _flan_t5(graph)
        elif family in _CHATS and not (config.get("rope_scaling") or config.get("attention_bias")):
            _decoder(graph)
            config["chat"] = _CHATS[family]
        else:
            sys.exit(f"this {family} checkpoint is not of a family that can be converted here")
    sets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph.proto, opset_imports=sets, ir_version=10)
    onnx.save(model, target / "model.onnx")
    (target / "config.json").write_text(json.dumps(config), encoding="utf-8")
    shutil.copyfile(checkpoint / "tokenizer.json", target / "tokenizer.json")


def _flan_t5(graph: Graph) -> None:
    """Build the network from a prompt's tokens to the logits of the first token of its answer."""
    op, config = graph.op, graph.config

    def attend(x: str, step: str, kind: str, source: tuple[str, str] | None, bias: Any) -> str:
        def by_head(vectors: tuple[str, str], part: str, order: list[int]) -> str:
            projected = graph.linear(vectors, f"{step}.{kind}.{part}")
            heads = op("Reshape", projected, [0, config["num_heads"], -1])
            return op("Transpose", heads, perm=order)

        own = graph.rounded(graph.norm(x, f"{step}.layer_norm"))
        scores = op("MatMul", by_head(own, "q", [1, 0, 2]), by_head(source or own, "k", [1, 2, 0]))
        shares = op("Softmax", op("Add", scores, bias) if bias else scores)
        mixed = op("MatMul", shares, by_head(source or own, "v", [1, 0, 2]))
        mixed = op("Reshape", op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])
        return op("Add", x, graph.linear(graph.rounded(mixed), f"{step}.{kind}.o"))

    def feed(x: str, step: str) -> str:
        own, at = graph.rounded(graph.norm(x, f"{step}.layer_norm")), f"{step}.DenseReluDense"
        gate = op("FastGelu", graph.linear(own, f"{at}.wi_0"))
        inner = op("Mul", gate, graph.linear(own, f"{at}.wi_1"))
        return op("Add", x, graph.linear(graph.rounded(inner), f"{at}.wo"))

    x = graph.embed(graph.input("ids", TensorProto.INT64), "shared")
    by_distance = graph.read("encoder.block.0.layer.0.SelfAttention.relative_attention_bias")
    distances = graph.input("distances", TensorProto.INT64)
    bias = op("Gather", by_distance.astype(np.float32).T, distances, axis=1)
    for number in range(config["num_layers"]):
        at = f"encoder.block.{number}.layer"
        x = feed(attend(x, f"{at}.0", "SelfAttention", None, bias), f"{at}.1")
    prompt = graph.rounded(graph.norm(x, "encoder.final_layer_norm"))
    x = op("Identity", graph.read("shared")[[config["pad_token_id"]]].astype(np.float32))
    for number in range(config["num_decoder_layers"]):
        at = f"decoder.block.{number}.layer"
        x = attend(x, f"{at}.0", "SelfAttention", None, None)
        x = feed(attend(x, f"{at}.1", "EncDecAttention", prompt, None), f"{at}.2")
    logits = graph.linear(graph.rounded(graph.norm(x, "decoder.final_layer_norm")), "lm_head")
    op("Identity", logits, outputs=[graph.output("logits")])


def _decoder(graph: Graph) -> None:
    """Build a SmolLM or Granite decoder. Granite's four multipliers default to 1 for SmolLM."""
    op, config = graph.op, graph.config
    added, embedding = config.get("residual_multiplier", 1), "model.embed_tokens"
    ids = graph.input("ids", TensorProto.INT64)
    lengths = [graph.input(name, TensorProto.INT32) for name in ("last", "total")]
    angles = [graph.input("cos"), graph.input("sin")]
    x = graph.embed(ids, embedding, config.get("embedding_multiplier", 1))
    for number in range(config["num_hidden_layers"]):
        at, kv_caches = f"model.layers.{number}", (f"keys{number}", f"values{number}")
        own = graph.rounded(graph.norm(x, f"{at}.input_layernorm"))
        # Every fourth layer of SmolLM3 has no rotary position embedding.
        has_positions = "no_rope_layers" not in config or config["no_rope_layers"][number]
        mixed = op(
            "GroupQueryAttention",
            graph.linear(own, *(f"{at}.self_attn.{part}_proj" for part in "qkv")),
            *("", "", *map(graph.input, kv_caches), *lengths, *(angles if has_positions else ())),
            outputs=[f"attention{number}", *(graph.output(f"new_{name}") for name in kv_caches)],
            num_heads=config["num_attention_heads"],
            kv_num_heads=config["num_key_value_heads"],
            do_rotary=int(has_positions),
            scale=float(config.get("attention_multiplier", 0)),  # 0 is the usual scale
        )
        x = op("Add", x, graph.linear(graph.rounded(mixed), f"{at}.self_attn.o_proj", times=added))
        own = graph.rounded(graph.norm(x, f"{at}.post_attention_layernorm"))
        gate = op("QuickGelu", graph.linear(own, f"{at}.mlp.gate_proj"), alpha=1.0)  # that is, SiLU
        inner = op("Mul", gate, graph.linear(own, f"{at}.mlp.up_proj"))
        x = op("Add", x, graph.linear(graph.rounded(inner), f"{at}.mlp.down_proj", times=added))
    last = graph.rounded(graph.norm(op("Gather", x, [-1], axis=1), "model.norm"))
    head = "lm_head" if "lm_head.weight" in graph.shards else embedding
    logits = graph.linear(last, head, times=1 / config.get("logits_scaling", 1))
    op("Identity", logits, outputs=[graph.output("logits")])


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
