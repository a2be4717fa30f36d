# expect: host-leak/native-heap
# why: A custom loss keeps every step's log-probabilities for a report that reads only the newest.
# needs: torch-cpu transformers accelerate
# env: HF_HUB_DISABLE_TELEMETRY=1
import tempfile
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

STEPS, BATCH, LENGTH, VOCAB = 400, 4, 32, 2048


class EntropyTrainer(Trainer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.recent = []

    def compute_loss(self, model, inputs, return_outputs=False, **kwargs):
        outputs = model(**inputs)
        self.recent.append(outputs.logits.detach().log_softmax(-1))  # CAUSE
        if self.state.global_step % 100 == 0:
            print("entropy", float(-(self.recent[-1].exp() * self.recent[-1]).sum(-1).mean()))
        time.sleep(0.03)
        return (outputs.loss, outputs) if return_outputs else outputs.loss


def main():
    torch.set_num_threads(1)
    config = GPT2Config(
        vocab_size=VOCAB, n_positions=LENGTH, n_embd=32, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
    )
    data = [{"input_ids": row, "labels": row} for row in torch.randint(VOCAB, (512, LENGTH))]
    with tempfile.TemporaryDirectory() as folder:
        args = TrainingArguments(
            output_dir=folder,
            max_steps=STEPS,
            per_device_train_batch_size=BATCH,
            use_cpu=True,
            report_to="none",
            save_strategy="no",
            disable_tqdm=True,
        )
        EntropyTrainer(model=GPT2LMHeadModel(config), args=args, train_dataset=data).train()
    print(f"truth steps={STEPS}")
    print(f"truth bytes_per_step={BATCH * LENGTH * VOCAB * 4}")


if __name__ == "__main__":
    main()
