"""Two-layer decoder-only models with random weights, each with a tokenizer in its family's manner."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from asqp.targets.orders import ORDERS
from asqp.targets.templates import template_for

_TURNS = "{% for m in messages %}OPEN{{ m.content }}CLOSE{% endfor %}{% if add_generation_prompt %}ANSWER{% endif %}"
#: The start token, the stop token, and what opens and closes the user's turn and opens the answer.
CHATS = {
    "qwen2": (None, "<|im_end|>", "<|im_start|>user\n", "<|im_end|>\n", "<|im_start|>assistant\n"),
    "llama": ("<|begin_of_text|>", "<|eot_id|>", "{{ bos_token }}user\n\n", "<|eot_id|>", "assistant\n\n"),
    "mistral": ("<s>", "</s>", "{{ bos_token }}[INST] ", "[/INST]", ""),
    "gpt2": (None, "<|endoftext|>"),  # no chat template, and absolute positions
    "gemma2": ("<bos>", "<eos>"),  # logits that are more than the output layer
}


def save_tiny_decoder(family, folder, examples):
    start, stop, *turns = CHATS[family]
    core = Tokenizer(models.BPE())
    if family == "mistral":
        core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        alphabet = [*map(chr, range(33, 127)), "\n"]
    else:
        core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    texts = [f"Review: {e.text} {template_for('markers', ORDERS[0]).write(e.quads, ORDERS[0])}" for e in examples]
    texts.append("List the opinions in the review, each with its aspect, opinion words, category and sentiment.")
    special = [token for token in (start, stop, "<|im_start|>") if token]
    core.train_from_iterator(texts, trainers.BpeTrainer(special_tokens=special, initial_alphabet=alphabet))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, bos_token=start, eos_token=stop)
    if turns:
        tokenizer.chat_template = _TURNS.replace("OPEN", turns[0]).replace("CLOSE", turns[1])
        tokenizer.chat_template = tokenizer.chat_template.replace("ANSWER", turns[2])

    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 400}
    if family != "gpt2":
        sizes |= {"num_key_value_heads": 2, "intermediate_size": 96, "head_dim": 12}
    if family == "gemma2":
        sizes |= {"final_logit_softcapping": 2.0}
    ids = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id, "pad_token_id": None}
    torch.manual_seed(0)
    # Wide initial weights, since LoRA cannot grow the output layer.
    config = AutoConfig.for_model(family, vocab_size=len(tokenizer) + 4, initializer_range=0.2, **sizes, **ids)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
