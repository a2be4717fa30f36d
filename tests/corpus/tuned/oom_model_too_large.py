# needs: gpu torch-cuda alone
# expect: gpu-oom/working-set
# also: gpu-starved
"""Layers are loaded one after another until they no longer fit."""

import time

import torch

rows = torch.cuda.mem_get_info()[1] // 60 // 4096
layers = []
for _ in range(80):
    layers.append(torch.nn.Embedding(rows, 1024, device="cuda"))  # CAUSE
    time.sleep(0.04)  # reading its weights
