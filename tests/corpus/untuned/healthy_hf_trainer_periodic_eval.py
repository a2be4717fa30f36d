# expect: healthy
# why: Each evaluation gathers all its logits for the metric and then releases them, and the log history is tiny.
# needs: torch-cpu transformers accelerate
# env: HF_HUB_DISABLE_TELEMETRY=1
import tempfile
import time

import torch
from transformers import BertConfig, BertForMaskedLM, Trainer, TrainingArguments, default_data_collator

STEPS, LENGTH, VOCAB = 300, 32, 2048


def examples(count):
    return [{"input_ids": row, "labels": row} for row in torch.randint(VOCAB, (count, LENGTH))]


def collate(rows):
    # The pause stands for reading from storage.
    time.sleep(0.03)
    return default_data_collator(rows)


def accuracy(result):
    return {"accuracy": float((result.predictions.argmax(-1) == result.label_ids).mean())}


def main():
    torch.set_num_threads(1)
    config = BertConfig(
        vocab_size=VOCAB, hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=64
    )
    with tempfile.TemporaryDirectory() as folder:
        args = TrainingArguments(
            output_dir=folder,
            max_steps=STEPS,
            per_device_train_batch_size=4,
            per_device_eval_batch_size=32,
            eval_strategy="steps",
            eval_steps=75,
            logging_steps=25,
            use_cpu=True,
            report_to="none",
            save_strategy="no",
            disable_tqdm=True,
        )
        Trainer(
            model=BertForMaskedLM(config),
            args=args,
            train_dataset=examples(512),
            eval_dataset=examples(512),
            data_collator=collate,
            compute_metrics=accuracy,
        ).train()
    print(f"truth steps={STEPS}")


if __name__ == "__main__":
    main()
