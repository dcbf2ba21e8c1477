"""A model of under 1 MB whose next token depends only on the last one.

A prompt that ends in `<|go:NAME|>` gets the pieces of SCRIPTS[NAME], one token each. So a real
server says a text of our choice, through its own parsers and wire code, in milliseconds.
"""

import gguf
import numpy as np


def hermes(amount):
    return f'<tool_call>\n{{"name": "pay", "arguments": {{"amount": {amount}}}}}\n</tool_call>'


def xml(amount, name="pay"):
    return f"<function={name}>\n<parameter=amount>\n{amount}\n</parameter>\n</function>"


def wrapped(call):
    return f"<tool_call>\n{call}\n</tool_call>"


def harmony(arguments):
    return f"<|channel|>commentary to=functions.pay <|constrain|>json<|message|>{arguments}"


# No piece may stand in two scripts, since a token has only one successor.
SCRIPTS = {
    "prose": ["Nothing ", "to pay."],
    "done": ["Done."],
    "call": [hermes(7)],
    "prose_call": ["I will pay.\n", hermes(5)],
    "two": [hermes(1), "\n" + hermes(2)],
    "invalid": ["I will pay now.\n", hermes(13)],
    "malformed": [hermes("6,")],
    "cut": ["<tool_call>\n{", '"name": "pay", ', '"arguments": {', '"amount": 12', "50}}"],
    "leak": ["Let me pay. ", xml(8)],
    "broken_leak": ["<function=pay>\n<parameter=amount>\n3"],
    "xml_call": [wrapped(xml(7))],
    "xml_prose_call": ["I will pay that.\n\n", wrapped(xml(5))],
    "xml_two": [wrapped(xml(1)), "\n" + wrapped(xml(2))],
    "xml_undeclared": ["I will pay this.\n\n", wrapped(xml("everything", "wipe_disk"))],
    "xml_malformed": [wrapped("<function=pay>\n<parameter=amount>\n5\n</function>")],
    "harmony_call": [harmony('{"amount": 7}')],
    "harmony_malformed": [harmony('{"amount": 6,}')],
    "harmony_done": ["<|channel|>final<|message|>Done."],
    "invoice": ['{"amount": 21, ', '"link": "https://pay", "postcode": "12345", "note": ""}'],
}
TOKENS_BEFORE_THE_CUT = 4

_WIDTH = 128
_END = 257  # After the 256 bytes, and the one merge that a tokenizer must have.


def write_model(path):
    vocabulary = [*_byte_tokens(), "ab", "<|eos|>"]
    successors = {}
    for name, pieces in SCRIPTS.items():
        vocabulary.append(f"<|go:{name}|>")
        for piece in pieces:
            assert piece not in vocabulary, piece
            successors[len(vocabulary) - 1] = len(vocabulary)
            vocabulary.append(piece)
    kinds = [gguf.TokenType.NORMAL] * _END + [gguf.TokenType.CONTROL]
    kinds += [gguf.TokenType.USER_DEFINED] * (len(vocabulary) - len(kinds))

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(8192)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(32)
    writer.add_head_count(2)
    writer.add_head_count_kv(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_dimension_count(64)
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(vocabulary)
    writer.add_token_types(kinds)
    writer.add_token_merges(["a b"])
    writer.add_bos_token_id(_END)
    writer.add_eos_token_id(_END)
    writer.add_add_bos_token(False)
    for name, tensor in _tensors(len(vocabulary), successors).items():
        writer.add_tensor(f"{name}.weight", tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _byte_tokens():
    """GPT-2 spells each byte that cannot be printed as a character from 256 on."""
    printable = {*range(33, 127), *range(161, 173), *range(174, 256)}
    others = [byte for byte in range(256) if byte not in printable]
    return [chr(byte if byte in printable else 256 + others.index(byte)) for byte in range(256)]


def _tensors(size, successors):
    """The one layer is all zeros. Each scripted token has an axis that picks its successor."""

    def zeros(*shape):
        return np.zeros(shape, np.float32)

    embedding, output = zeros(size, _WIDTH), zeros(size, _WIDTH)
    for token in range(size):
        axis = max(token - _END, 0)
        embedding[token, axis] = 1
        output[successors.get(token, _END), axis] = 10
    ones = np.ones(_WIDTH, np.float32)
    return {
        "token_embd": embedding,
        "output": output,
        "output_norm": ones,
        "blk.0.attn_norm": ones,
        "blk.0.ffn_norm": ones,
        **{f"blk.0.attn_{name}": zeros(_WIDTH, _WIDTH) for name in ("q", "k", "v", "output")},
        "blk.0.ffn_gate": zeros(32, _WIDTH),
        "blk.0.ffn_up": zeros(32, _WIDTH),
        "blk.0.ffn_down": zeros(_WIDTH, 32),
    }
