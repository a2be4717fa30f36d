// Copies and fills. Any of them may block: an upload from pageable memory first waits for its stream.
#include "preload/cuda/streams.h"

static struct counter copies = {.name = "gpu.copies", .device = -1};

static void copied(const char *call, int result) {
    if (result == CU_OK) counter_add(&copies, 1);
    cuda_check(call, result);
}

// A copy to pageable host memory waits for the GPU even when it is called asynchronous.
#define COPIES_BACK(name, suffix, arity)                                                \
    CUDA_HOOK(name, arity, BEGIN_WAIT, cuda_waited(call, waiter); copied(call, result)) \
    CUDA_HOOK(name##suffix, arity, BEGIN_WAIT, cuda_waited(call, waiter); copied(call, result))
#define COPIES(name, suffix, arity)                                                  \
    CUDA_HOOK(name, arity, BEGIN_CALL, cuda_call_ends(waiter); copied(call, result)) \
    CUDA_HOOK(name##suffix, arity, BEGIN_CALL, cuda_call_ends(waiter); copied(call, result))

#define FETCHES(name, stream) \
    PROVES(name, 3, BEGIN_WAIT, cuda_waited(call, waiter); copied(call, result), stream_has_finished(stream, launches))

FETCHES(cuMemcpyDtoH_v2, stream_key(0))
FETCHES(cuMemcpyDtoH_v2_ptds, stream_key_ptsz(0))
COPIES_BACK(cuMemcpy, _ptds, 3)
COPIES_BACK(cuMemcpyDtoHAsync_v2, _ptsz, 4)
COPIES_BACK(cuMemcpyAtoH_v2, _ptds, 4)
COPIES_BACK(cuMemcpyAtoHAsync_v2, _ptsz, 5)

COPIES(cuMemcpyAsync, _ptsz, 4)
COPIES(cuMemcpyHtoD_v2, _ptds, 3)
COPIES(cuMemcpyHtoDAsync_v2, _ptsz, 4)
COPIES(cuMemcpyDtoD_v2, _ptds, 3)
COPIES(cuMemcpyDtoDAsync_v2, _ptsz, 4)
COPIES(cuMemcpyPeer, _ptds, 5)
COPIES(cuMemcpyPeerAsync, _ptsz, 6)
COPIES(cuMemcpyWithAttributesAsync, _ptsz, 5)
COPIES(cuMemcpyBatchAsync, _ptsz, 9)
COPIES(cuMemcpyBatchAsync_v2, _ptsz, 8)
COPIES(cuMemBatchDecompressAsync, _ptsz, 5)

COPIES(cuMemcpyHtoA_v2, _ptds, 4)
COPIES(cuMemcpyHtoAAsync_v2, _ptsz, 5)
COPIES(cuMemcpyDtoA_v2, _ptds, 4)
COPIES(cuMemcpyAtoD_v2, _ptds, 4)
COPIES(cuMemcpyAtoA_v2, _ptds, 5)
COPIES(cuMemcpy2D_v2, _ptds, 1)
COPIES(cuMemcpy2DUnaligned_v2, _ptds, 1)
COPIES(cuMemcpy2DAsync_v2, _ptsz, 2)
COPIES(cuMemcpy3D_v2, _ptds, 1)
COPIES(cuMemcpy3DAsync_v2, _ptsz, 2)
COPIES(cuMemcpy3DPeer, _ptds, 1)
COPIES(cuMemcpy3DPeerAsync, _ptsz, 2)
COPIES(cuMemcpy3DWithAttributesAsync, _ptsz, 3)
COPIES(cuMemcpy3DBatchAsync, _ptsz, 5)
COPIES(cuMemcpy3DBatchAsync_v2, _ptsz, 4)

COPIES(cuMemPrefetchAsync, _ptsz, 4)
COPIES(cuMemPrefetchAsync_v2, _ptsz, 5)
COPIES(cuMemPrefetchBatchAsync, _ptsz, 8)
COPIES(cuMemDiscardAndPrefetchBatchAsync, _ptsz, 8)

COPIES(cuMemsetD8_v2, _ptds, 3)
COPIES(cuMemsetD8Async, _ptsz, 4)
COPIES(cuMemsetD16_v2, _ptds, 3)
COPIES(cuMemsetD16Async, _ptsz, 4)
COPIES(cuMemsetD32_v2, _ptds, 3)
COPIES(cuMemsetD32Async, _ptsz, 4)
COPIES(cuMemsetD2D8_v2, _ptds, 5)
COPIES(cuMemsetD2D8Async, _ptsz, 6)
COPIES(cuMemsetD2D16_v2, _ptds, 5)
COPIES(cuMemsetD2D16Async, _ptsz, 6)
COPIES(cuMemsetD2D32_v2, _ptds, 5)
COPIES(cuMemsetD2D32Async, _ptsz, 6)
