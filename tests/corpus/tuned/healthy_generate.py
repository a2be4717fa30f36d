# needs: gpu torch-cuda transformers alone
# expect: healthy
# also: gpu-starved
"""The key-value cache grows with each token, and goes with each answer."""

import torch
import transformers

config = transformers.GPT2Config(n_layer=4, n_embd=768, n_head=12, vocab_size=4096, bos_token_id=0, eos_token_id=0)
model = transformers.GPT2LMHeadModel(config).cuda().eval()
for length in (60, 120, 600):
    prompt = torch.randint(1, 4096, (64, 16), device="cuda")
    model.generate(prompt, attention_mask=torch.ones_like(prompt), min_new_tokens=length, max_new_tokens=length)
