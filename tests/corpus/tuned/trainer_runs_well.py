# needs: torch transformers accelerate
# expect: healthy
# also: gpu-unused
# env: OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1
# why: the loop of steps is inside a library, among loops over layers, parameters and evaluation batches.
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

model = GPT2LMHeadModel(GPT2Config(n_layer=3, n_embd=64, n_head=2, vocab_size=500, bos_token_id=0, eos_token_id=0))
rows = [{"input_ids": row, "labels": row} for row in torch.randint(500, (2000, 48))]
arguments = TrainingArguments(
    "out", max_steps=173, eval_strategy="steps", eval_steps=50, report_to="none", use_cpu=True
)
result = Trainer(model, arguments, train_dataset=rows, eval_dataset=rows[:88]).train()
print(f"\ntruth steps={result.global_step}")
