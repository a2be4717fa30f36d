# needs: gpu torch-cuda transformers accelerate
# expect: gpu-oom/leak
# also: gpu-leak
# env: HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1
# kept-by: all_preds
# fix: eval_accumulation_steps|preprocess_logits_for_metrics
# why: with compute_metrics, evaluation keeps every batch's logits on the GPU; reduce or offload them.
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

BATCH = 4
LAYERS = 12
LENGTH = 512
EVAL_ROWS = 1000


class Blocks(torch.utils.data.Dataset):
    def __init__(self, rows):
        self.tokens = torch.randint(0, 50257, (rows, LENGTH))

    def __len__(self):
        return len(self.tokens)

    def __getitem__(self, index):
        return {"input_ids": self.tokens[index], "labels": self.tokens[index]}


def token_accuracy(result):
    guesses = result.predictions.argmax(-1)
    return {"accuracy": float((guesses[:, :-1] == result.label_ids[:, 1:]).mean())}


def main():
    model = GPT2LMHeadModel(GPT2Config(n_layer=LAYERS, use_cache=False))
    arguments = TrainingArguments(  # CAUSE
        "out",
        max_steps=12,
        logging_steps=4,
        save_strategy="no",
        report_to="none",
        per_device_train_batch_size=BATCH,
        per_device_eval_batch_size=BATCH,
    )
    trainer = Trainer(model, arguments, train_dataset=Blocks(256), compute_metrics=token_accuracy)  # CAUSE
    trainer.train()
    print(trainer.evaluate(Blocks(EVAL_ROWS)))  # CAUSE
    trainer.save_model("out/final")


main()
