"""The CUDA hooks against the cuda.h that tests/requirements.txt pins."""

import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from conftest import PROGRAMS, ROOT

INCLUDE = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/include"
pytestmark = pytest.mark.skipif(not (INCLUDE / "cuda.h").exists(), reason="needs cuda.h: run `make test`")

# The words by which a function that allocates, frees, launches, copies or waits is known.
ACTS = re.compile(
    r"Alloc(?!at)|Free|Create|Destroy|Clone|Instantiate|Load(?!e|ing)|Unload|Upload|Launch|[cC]py|Memset|Prefetch"
    r"|Decompress|Discard|Synchronize|Wait|Query|Import|Open|Close|Retain|Release|Attach|Detach|Trim|Reserve|Bind|Unbind"
    r"|MemMap|Unmap|MapResources|Host(Unr|R)egister|(Begin|End)(Rec|C)apture|MemOp|WriteValue|Signal|Callback|CtxReset"
)
# Why each of these has no hook. A name stands for its versions and their per-thread twins, unless it ends in a dot.
LEFT = {
    "it is the version of before CUDA 3.2 to 11.0, which no current toolkit calls": """
        cuArray3DCreate. cuArrayCreate. cuIpcOpenMemHandle. cuMemAlloc. cuMemAllocHost. cuMemAllocPitch. cuMemFree.
        cuMemHostRegister. cuMemcpy2D. cuMemcpy2DAsync. cuMemcpy2DUnaligned. cuMemcpy3D. cuMemcpy3DAsync. cuMemcpyAtoA.
        cuMemcpyAtoD. cuMemcpyAtoH. cuMemcpyAtoHAsync. cuMemcpyDtoA. cuMemcpyDtoD. cuMemcpyDtoDAsync. cuMemcpyDtoH.
        cuMemcpyDtoHAsync. cuMemcpyHtoA. cuMemcpyHtoAAsync. cuMemcpyHtoD. cuMemcpyHtoDAsync. cuMemsetD16. cuMemsetD2D16.
        cuMemsetD2D32. cuMemsetD2D8. cuMemsetD32. cuMemsetD8. cuStreamBeginCapture.""",
    "it is deprecated, and nothing current launches so": """
        cuLaunch cuLaunchGrid cuLaunchGridAsync cuLaunchCooperativeKernelMultiDevice cuTexRefCreate cuTexRefDestroy""",
    "it only describes a graph, whose launch is counted and whose own memory is not seen": """
        cuGraphAddBatchMemOpNode cuGraphAddEventWaitNode cuGraphAddExternalSemaphoresSignalNode
        cuGraphAddExternalSemaphoresWaitNode cuGraphAddMemAllocNode cuGraphAddMemFreeNode cuGraphAddMemcpyNode
        cuGraphAddMemsetNode cuGraphConditionalHandleCreate cuGraphDestroyNode cuGraphUpload cuDeviceGraphMemTrim""",
    "it orders work without doing any, and the launch or wait that follows shows a hang or a fault": """
        cuCtxWaitEvent cuGreenCtxWaitEvent cuSignalExternalSemaphoresAsync cuWaitExternalSemaphoresAsync
        cuStreamBatchMemOp cuStreamWaitValue32 cuStreamWaitValue64 cuStreamWriteValue32 cuStreamWriteValue64
        cuStreamAttachMemAsync cuMemDiscardBatchAsync""",
    "it takes addresses or a view of memory that is counted where it is made": """
        cuMemAddressReserve cuMemAddressFree cuMemMapArrayAsync cuMemPoolImportFromShareableHandle cuMulticastCreate
        cuMulticastBindAddr cuMulticastBindMem cuMulticastUnbind cuGraphicsMapResources cuGraphicsUnmapResources
        cuSurfObjectCreate cuSurfObjectDestroy cuTexObjectCreate cuTexObjectDestroy""",
    "it holds no GPU memory to speak of, and its host memory is on the sampled heap": """
        cuLinkCreate cuLinkDestroy cuUserObjectCreate cuUserObjectRetain cuUserObjectRelease cuGraphRetainUserObject
        cuGraphReleaseUserObject cuImportExternalSemaphore cuDestroyExternalSemaphore cuIpcOpenEventHandle
        cuCoredumpDeregisterCompleteCallback cuCoredumpDeregisterStartCallback cuCoredumpRegisterCompleteCallback
        cuCoredumpRegisterStartCallback cuLogsRegisterCallback cuLogsUnregisterCallback cuCtxResetPersistingL2Cache""",
    "it is for a fabric of GPUs or for CUDA inside a graphics queue, which nothing here can test": """
        cuFabricCpyBatchAsync cuLogicalEndpointBindAddr cuLogicalEndpointBindMem cuLogicalEndpointCreate
        cuLogicalEndpointDestroy cuLogicalEndpointIdRelease cuLogicalEndpointIdReserve cuLogicalEndpointImport
        cuLogicalEndpointQuery cuLogicalEndpointUnbind cuStreamBeginCaptureToCig cuStreamEndCaptureToCig""",
}


def functions(pattern, *arguments, **options):
    command = ["cc", "-E", "-P", "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{INCLUDE}", *arguments]
    found = re.findall(pattern + r"(cu\w+) *\(([^)]*)\)", subprocess.check_output(command, text=True, **options))
    return {name: [] if parameters == "void" else parameters.split(",") for name, parameters in found}


@pytest.fixture(scope="module")
def hooks():
    return functions(r"\bint hook_", *(ROOT / "src/preload/cuda").glob("*.c"))


@pytest.fixture(scope="module")
def declared():
    found = {}
    for variant in "-DCUDA_API_PER_THREAD_DEFAULT_STREAM", "-D__CUDA_API_VERSION_INTERNAL":
        found |= functions(r"CUresult\s+", variant, "-xc", "-", input="#include <cuda.h>")
    return found


def test_every_function_that_acts_is_hooked_or_left_for_a_reason(hooks, declared):
    left = {name for names in LEFT.values() for name in names.split()}
    unhooked = {
        re.sub(r"_pt(sz|ds)$", "", name)
        for name in declared.keys() - hooks.keys()
        if ACTS.search(name) and not re.search(r"[GS]et(Params|Event)|Find", name)
    }
    entries = {f"{name}." if f"{name}." in left else name.split("_")[0] for name in unhooked}
    assert (sorted(entries - left), sorted(left - entries)) == ([], [])
    assert [name for name in hooks if name.split("_")[0] in left] == []


def test_each_hook_passes_on_as_many_words_as_the_driver_takes(hooks, declared):
    assert hooks.keys() - declared.keys() == set()
    assert {name: len(hooks[name]) for name in hooks} == {name: len(declared[name]) for name in hooks}
    # A float would travel in another register, and a structure in several.
    by_value = re.compile(r"\s*(float|double|CUipc\w+Handle) \w")
    assert [name for name in hooks if any(map(by_value.match, declared[name]))] == ["cuIpcOpenMemHandle_v2"]


def test_the_declarations_agree():
    source = PROGRAMS / "hooks/against_cuda_h.c"
    subprocess.run(["cc", "-fsyntax-only", f"-I{ROOT}/src", f"-I{INCLUDE}", source], check=True)


def test_every_error_after_which_a_process_must_be_relaunched_is_known_as_fatal():
    results = re.findall(r"/\*\*((?:(?!\*/).)*)\*/\s*CUDA_ERROR_\w+ *= *(\d+)", (INCLUDE / "cuda.h").read_text(), re.S)
    known = re.findall(r"CUDA_STICKY[^{}]*\{(\d+),", (ROOT / "src/knowledge/cuda.c").read_text())
    assert {"700", "810"} <= {code for text, code in results if "relaunched" in text} <= set(known)
