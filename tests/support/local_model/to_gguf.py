# /// script
# dependencies = ["gguf", "huggingface_hub", "numpy"]
# ///
"""uv run to_gguf.py MODEL OUT downloads a model from Hugging Face and writes it as a Q8_0 GGUF.

It knows Llama's architecture, which SmolLM2 has, and Granite 4.0 without experts or Mamba layers.
llama.cpp's own converter needs torch, and conda-forge's build does not ship it.
"""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

Q8 = gguf.GGMLQuantizationType.Q8_0


def write_sizes(writer, config, is_granite):
    heads = config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config[f"{'shared_' * is_granite}intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    if is_granite:
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def write_tokenizer(writer, folder, config, is_granite):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    added, model = tokenizer["added_tokens"], tokenizer["model"]
    ids = model["vocab"] | {token["content"]: token["id"] for token in added}
    kind = {True: gguf.TokenType.CONTROL, False: gguf.TokenType.USER_DEFINED}
    kinds = {token["content"]: kind[token["special"]] for token in added}
    words = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx" if is_granite else "smollm")
    writer.add_token_list(words)
    writer.add_token_types([kinds.get(word, gguf.TokenType.NORMAL) for word in words])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in model["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    # SmolLM2's own template ignores tools.
    ours = Path(__file__).with_name("chatml_tools.jinja")
    writer.add_chat_template((folder / "chat_template.jinja" if is_granite else ours).read_text())


def tensors_in(path, config):
    blob = path.read_bytes()
    (size,) = struct.unpack("<Q", blob[:8])
    for name, entry in json.loads(blob[8 : 8 + size]).items():
        if name == "__metadata__":
            continue
        assert entry["dtype"] == "BF16"
        start, end = entry["data_offsets"]
        halves = np.frombuffer(blob, "<u2", (end - start) // 2, 8 + size + start)
        array = (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp interleaves the two halves of each rotary head.
            heads = config["num_attention_heads" if "q_proj" in name else "num_key_value_heads"]
            yield (
                name,
                array.reshape(heads, 2, -1, array.shape[1]).swapaxes(1, 2).reshape(array.shape),
            )
        elif "input_linear" in name:  # Granite stores two matrices as one.
            for part, half in zip(("gate_proj", "up_proj"), np.split(array, 2), strict=True):
                yield name.replace("shared_mlp.input_linear", f"mlp.{part}"), half
        else:
            yield name.replace("shared_mlp.output_linear", "mlp.down_proj"), array


def main(model, out):
    files = ["*.json", "*.jinja", "model.safetensors"]
    folder = Path(snapshot_download(model, allow_patterns=files))
    config = json.loads((folder / "config.json").read_text())
    is_granite = config["model_type"].startswith("granite")
    writer = gguf.GGUFWriter(out, "granite" if is_granite else "llama")
    writer.add_name(model)
    write_sizes(writer, config, is_granite)
    write_tokenizer(writer, folder, config, is_granite)
    architecture = gguf.MODEL_ARCH.GRANITE if is_granite else gguf.MODEL_ARCH.LLAMA
    names = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, array in tensors_in(folder / "model.safetensors", config):
        name = names.get_name(name, try_suffixes=(".weight",))
        if array.ndim == 1:
            writer.add_tensor(name, array)
        else:
            writer.add_tensor(name, gguf.quantize(array, Q8), raw_dtype=Q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
