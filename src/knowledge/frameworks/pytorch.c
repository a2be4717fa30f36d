#include "knowledge/frameworks.h"
#include "schema/names.h"
#include "schema/names_env.h"

static const struct frame_pattern FRAMES[] = {
    {"/torch/nn/modules/module.py", "_call_impl", TAG(FORWARD)},
    {"/torch/autograd/function.py", "apply", TAG(FORWARD)},
    {"/torch/_tensor.py", "backward", TAG(BACKWARD)},
    {"/torch/autograd/__init__.py", "backward", TAG(BACKWARD)},
    {"/torch/optim/", "step", TAG(OPTIMIZER)},
    {"/torch/optim/optimizer.py", "wrapper", TAG(OPTIMIZER)},
    {"/torch/nn/utils/clip_grad.py", NULL, TAG(OPTIMIZER)},

    {"/torch/amp/grad_scaler.py", "step", TAG(TENDS_GRADIENTS)},
    {"/torch/amp/grad_scaler.py", "u*", TAG(TENDS_GRADIENTS)},
    {"/torch/optim/optimizer.py", "zero_grad", TAG(TENDS_GRADIENTS)},
    {"/torch/serialization.py", "save", TAG(SAVES)},
    {"/torch/distributed/checkpoint/", "*save", TAG(SAVES)},
    {"/torch/utils/tensorboard/", NULL, TAG(LOGS)},
    {"/torch/cuda/memory.py", "empty_cache", TAG(EMPTIES_CACHE)},

    {"/torch/nn/", "__init__", TAG(LOADS_MODEL)},
    {"/torch/nn/", "_apply", TAG(LOADS_MODEL)},
    {"/torch/optim/", "_init_group", TAG(LOADS_MODEL)},
    {"/torch/", "load", TAG(LOADS_MODEL)},
    {NULL, "load_state_dict", TAG(LOADS_MODEL) | TAG(READS_DATA)},

    {"/torch/utils/data/", NULL, TAG(DATA_LOADER) | TAG(READS_DATA)},
    {"/torch/utils/data/_utils/fetch.py", NULL, TAG(FETCHES_BATCH)},
    {"/torch/utils/data/dataloader.py", "_try_get_data", TAG(CHILD_WAIT)},
    {"/torchdata/", NULL, TAG(DATA_LOADER)},

    {"/torch/_dynamo/convert_frame.py", NULL, TAG(COMPILER)},
    {"/torch/_inductor/compile_fx.py", NULL, TAG(COMPILER)},
    {"/torch/utils/cpp_extension.py", NULL, TAG(COMPILER)},

    {"/torch/serialization.py", NULL, TAG(SETS_UP)},
    {"/torch/nn/init.py", NULL, TAG(SETS_UP)},
    {"/torch/_dynamo/", NULL, TAG(SETS_UP)},
    {"/torch/_inductor/", NULL, TAG(SETS_UP)},
    {"/torch/distributed/", NULL, TAG(SETS_UP)},
    {"/torch/onnx/", NULL, TAG(SETS_UP)},
    {"/torch/export/", NULL, TAG(SETS_UP)},
    {"/torch/hub.py", NULL, TAG(SETS_UP)},
    {"/torch/_utils.py", NULL, TAG(SETS_UP)},
    {"/cpp_extension.py", NULL, TAG(SETS_UP)},

    {"/torch/distributed/distributed_c10d.py", NULL, TAG(COLLECTIVE)},
    {"/torch/distributed/rendezvous.py", NULL, TAG(COLLECTIVE)},
    {"/torch/distributed/elastic/", "next_rendezvous", TAG(COLLECTIVE)},
    {NULL, "c10d::*", TAG(COLLECTIVE)},
    {NULL, "gloo::*", TAG(COLLECTIVE)},
    {"/torch/multiprocessing/spawn.py", "_wrap", TAG(LAST_HANDLER)},
    {"/torch/utils/file_baton.py", "wait", TAG(LOCK)},
    {"/torch/cuda/", "synchronize", TAG(GPU_WAIT)},

    {NULL, "is_available", TAG(ASKS_FOR_GPU)},
    {NULL, "device_count", TAG(ASKS_FOR_GPU)},
    {"/autograd/", NULL, TAG(ASKS_FOR_GPU)},
    {0},
};

const struct error_pattern PYTORCH_ERRORS[] = {
    {"ChildFailedError", NULL, ERROR_LOST_PEER},
    {"Process*edException", NULL, ERROR_LOST_PEER},
    {"SignalException", NULL, ERROR_INTERRUPT},
    {"DistNetworkError", NULL, ERROR_LOST_PEER},
    {"DistStoreError", NULL, ERROR_LOST_PEER},
    {"Rendezvous*Error", NULL, ERROR_LOST_PEER},
    {NULL, "*Connection closed by peer*", ERROR_LOST_PEER},
    {NULL, "*Connection reset by peer*", ERROR_LOST_PEER},
    {NULL, "*/gloo/*Broken pipe*", ERROR_LOST_PEER},
    {NULL, "*/gloo/*Timed out*", ERROR_LOST_PEER},
    {NULL, "*remote process exit*", ERROR_LOST_PEER},
    {NULL, "*Watchdog caught collective operation timeout*", ERROR_LOST_PEER},
    {NULL, "*NCCL communicator was aborted*", ERROR_LOST_PEER},
    {NULL, "DataLoader worker (pid*", ERROR_LOST_PEER},
    {NULL, "DataLoader timed out*", ERROR_LOST_PEER},
    {NULL, "Pin memory thread exited*", ERROR_LOST_PEER},
    {0},
};

// clang-format off
#define INSTALL(index) \
    "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/" index \
    " (with conda-forge, install pytorch-gpu)"

// The last two indexes have only older releases, which pip finds by itself.
static const struct published_build BUILDS[] = {
    {1300, "sm_75 sm_80 sm_90 sm_100 sm_110 sm_120", INSTALL("cu130")},
    {1302, "sm_75 sm_80 sm_90 sm_100 sm_110 sm_120", INSTALL("cu132")},
    {1206, "sm_50 sm_60 sm_70 sm_80 sm_90", INSTALL("cu126")},
    {1208, "sm_75 sm_80 sm_90 sm_100 sm_120", INSTALL("cu128")},
    {1108, "sm_37 sm_50 sm_60 sm_70 sm_80 sm_90", INSTALL("cu118")},
    {0},
};

const struct framework PYTORCH = {
    .key = "pytorch", .title = "PyTorch", .package = "torch",
    .folders = {"/torch/"},
    .core_files = {"*/libtorch_cpu.so"},
    .libraries = {"libtorch", "libc10"},
    .cuda_sibling = "libtorch_cuda.so",
    .frames = FRAMES,
    .cpu_bytes_metric = METRIC_CPU_TENSOR_BYTES,
    .architectures = {FACT_TORCH_ARCHITECTURES, "libtorch_cuda", "torch.cuda.get_arch_list()"},
    .builds = BUILDS,
    .use_gpu = "move the model and every batch to the GPU: model.to(\"cuda\") and batch = batch.to(\"cuda\"); for a "
               "trainer, set its accelerator",
    .fewer_launches = "give each launch more work with a larger batch, or make fewer: `torch.compile(model, mode=\"reduce-overhead\")` or a CUDA graph, "
                      "and `fused=True` for the optimizer. A model this small may be faster on the CPU",
    .cpu_module = "this module computes on the CPU: move it and its inputs to the GPU with `.to(\"cuda\")`",
    .pool = {
        .name = "pytorch", .title = "PyTorch",
        .callers = {"/libc10_cuda"},
        .buffer_kind = SITE_TENSOR,
        .in_use_metric = METRIC_TORCH_ALLOCATED, .reserved_metric = METRIC_TORCH_RESERVED,
        .is_open_or_absent = true, .shrinks_in_silence = true, .calls_allocators = true,
        .retrying_module = "libc10_cuda",
        .inspect = "`torch.cuda.memory_allocated()`",
        .empty_cache = "`torch.cuda.empty_cache()`",
        .set_limit = "`torch.cuda.set_per_process_memory_fraction()`",
        .limit = "the per-process memory fraction",
        .release = "call `torch.cuda.empty_cache()` first",
        .shrink = "use a smaller batch with gradient accumulation, mixed precision or activation checkpointing; where "
                  "no gradient is needed, `torch.no_grad()`",
        .options = {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"},
        .defragmenting_option = "expandable_segments:True",
        .graph_pools = "pad inputs to a few shapes or drop old graphs, and let the graphs share their memory with "
                       "`torch.cuda.graph(graph, pool=pool)`, for one `pool = torch.cuda.graph_pool_handle()`",
        .kept_buffers = "find the list, dict or graph that keeps these tensors; store `x.item()` or "
                        "`x.detach().cpu()` there, or bound it",
        .kept_graph = "something keeps each step's output or its autograd graph: accumulate `loss.item()` rather than "
                      "`loss`, store `x.detach().cpu()` rather than `x`, and evaluate under `torch.no_grad()`",
    },
    .handle_cache = {
        .library = "libcufft", .module = "libtorch",
        .summary = "PyTorch's cache of cuFFT plans grows with each new shape",
        .fix = "lower `torch.backends.cuda.cufft_plan_cache.max_size`, or pad inputs to a few shapes",
    },
};
// clang-format on

const struct known_class PYTORCH_CLASSES[] = {
    {"torch._C.*TensorBase", CLASS_TENSOR, .plural = "tensors"},
    {"torch._C.*StorageBase", CLASS_TENSOR_STORAGE, .plural = "storages"},
    {"torch._C._FunctionBase", .kind = CLASS_AUTOGRAD_CONTEXT},
    {"torch.nn.modules.module.Module", .role = CLASS_MODEL, .namespaces = {"_modules", "_parameters", "_buffers"}},
    {"torch.optim.optimizer.Optimizer", .role = CLASS_OPTIMIZER, .borrowed = "param_groups"},
    {0},
};

const struct holder_advice PYTORCH_ADVICE[] = {
    {.path = "*._*_hooks",
     .fix = "register the hook once, or keep the handle that registering returns and call `handle.remove()`: `{}` "
            "keeps every hook, with all that it refers to"},
    {.item = "torch.cuda.graphs.CUDAGraph",
     .fix = "pad inputs to a few shapes or bound `{}`; if the graphs run one at a time, let them share their memory "
            "with `torch.cuda.graph(graph, pool=pool)`, for one `pool = torch.cuda.graph_pool_handle()`, and clone the "
            "outputs that you keep"},
    {"torch.utils.data.dataloader._MultiProcessingDataLoaderIter",
     .fix =
         "lower the DataLoader's `prefetch_factor` or `num_workers`: their product is how many batches wait in `{}`"},
    {.contents = "tensors",
     .when = IF_SHARED,
     .fix = "store `x.clone()` in `{}`: a tensor from a DataLoader's worker lives in shared memory, and holds a file "
            "descriptor"},
    {.form = FORM_GRAPHS,
     .when = IF_NO_BACKWARD,
     .fix = "run this under `torch.no_grad()`, as no backward pass follows; or keep `x.item()` or `x.detach()` in "
            "`{}`, not a tensor with its graph"},
    {.form = FORM_GRAPHS,
     .when = IF_SINGLE,
     .fix = "cut `{}` off from earlier steps' graphs: add `loss.item()` to a total, and carry a state on as "
            "`state.detach()`"},
    {.form = FORM_GRAPHS, .fix = "store `x.item()` or `x.detach()` in `{}`, not a tensor with its graph"},
    {.contents = "tensors",
     .form = FORM_VIEWS,
     .fix = "store `x.detach().clone()` in `{}`: a slice keeps the whole tensor that it was cut from"},
    {.contents = "tensors",
     .when = IF_ON_GPU,
     .fix = "keep only what is needed in `{}`, such as `x.item()` or `x.detach().cpu()`, or clear it as you go"},
    {0},
};
