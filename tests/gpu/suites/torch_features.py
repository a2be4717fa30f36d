"""PyTorch features that are sensitive to interposers. Prints results that must not change under gpuwhy."""

import sys
import tempfile

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.Linear(256, 8)).cuda()
batch = torch.randn(64, 256, device="cuda")


def compiled():
    fast = torch.compile(model, mode="reduce-overhead")
    for _ in range(5):
        torch.compiler.cudagraph_mark_step_begin()
        model.zero_grad()
        loss = fast(batch).square().mean()
        loss.backward()
    return f"{loss.item():.5f}"


def graphs():
    side = torch.cuda.Stream()
    with torch.no_grad(), torch.cuda.stream(side):
        model(batch)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        output = model(batch) + torch.ones(1 << 26, device="cuda").sum() / (1 << 26)  # allocates during the capture
    for _ in range(200):
        graph.replay()
    return f"{output.sum().item():.4f}"


def profiler():
    model(batch)
    with torch.profiler.profile(profile_memory=True) as profile:
        for _ in range(10):
            model(batch)
        torch.cuda.synchronize()
    kernels = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    allocating = [event for event in profile.events() if event.device_memory_usage]
    assert kernels and allocating
    return len(kernels), len(allocating)


def triton_kernel():
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def double(source, target, size: tl.constexpr):
        places = tl.program_id(0) * size + tl.arange(0, size)
        tl.store(target + places, 2 * tl.load(source + places))

    doubled = torch.empty_like(batch)
    double[(64,)](batch, doubled, 256)
    assert torch.equal(doubled, 2 * batch)
    return f"{doubled.sum().item():.4f}"


def nccl():
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", init_method=f"file://{folder}/store", rank=0, world_size=1)
        parallel = torch.nn.parallel.DistributedDataParallel(model)
        for _ in range(200):
            parallel.zero_grad()
            loss = parallel(batch).square().mean()
            loss.backward()
            torch.distributed.all_reduce(loss.detach())
        torch.distributed.destroy_process_group()
    return f"{loss.item():.5f}"


print(globals()[sys.argv[1]]())
