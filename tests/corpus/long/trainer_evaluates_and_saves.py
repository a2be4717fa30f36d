# expect: healthy
# also: gpu-unused
# why: a Trainer reads from slow storage, and stops now and then to evaluate and to save a checkpoint
# needs: torch transformers accelerate
# env: OMP_NUM_THREADS=1 HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments

SECONDS = 785
EVALUATE_EVERY = 150
WORDS, LENGTH = 1000, 32


class SlowTexts(torch.utils.data.Dataset):
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        time.sleep(0.11)
        tokens = torch.randint(WORDS, (LENGTH,), generator=torch.Generator().manual_seed(index))
        return {"input_ids": tokens, "labels": tokens}


class TimeLimit(TrainerCallback):
    def __init__(self):
        self.end = time.monotonic() + SECONDS

    def on_step_end(self, args, state, control, **_):
        if time.monotonic() >= self.end:
            control.should_training_stop = True


config = GPT2Config(
    vocab_size=WORDS, n_positions=LENGTH, n_embd=64, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
)
arguments = TrainingArguments(
    output_dir="checkpoints",
    num_train_epochs=1,
    per_device_train_batch_size=4,
    per_device_eval_batch_size=4,
    eval_strategy="steps",
    eval_steps=EVALUATE_EVERY,
    save_steps=2 * EVALUATE_EVERY,
    save_total_limit=2,
    logging_steps=50,
    disable_tqdm=True,
    report_to=[],
    use_cpu=True,
)
trainer = Trainer(
    GPT2LMHeadModel(config),
    arguments,
    train_dataset=SlowTexts(20_000),
    eval_dataset=SlowTexts(48),
    callbacks=[TimeLimit()],
)
trainer.train()
print(f"truth steps={trainer.state.global_step}")
