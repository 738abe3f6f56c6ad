"""Compiles one training step of the Llama of the package transformers, with two layers."""

import torch
from training import step_time
from transformers import LlamaConfig, LlamaForCausalLM

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
sizes = dict(hidden_size=512, intermediate_size=1536, num_hidden_layers=2, num_attention_heads=8)
model = LlamaForCausalLM(LlamaConfig(vocab_size=4096, use_cache=False, **sizes)).to(device)
tokens = torch.randint(4096, (4, 256), device=device)


def step(tokens):
    return model(tokens, labels=tokens).loss


step_time(model, step, tokens)
