"""Under torchrun: rank 1 never joins the collective that rank 0 is in."""

import threading

import torch
import torch.distributed

torch.distributed.init_process_group("gloo")
if torch.distributed.get_rank() == 0:
    print("ready", flush=True)
    torch.distributed.all_reduce(torch.ones(1))  # CAUSE
else:
    threading.Event().wait()  # HOLDUP
