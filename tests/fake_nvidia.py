"""Strict stand-ins for TensorRT and the CUDA runtime, for machines without a GPU. Valid on Python 3.8.

They offer only what the named release offers, and refuse what NVIDIA's documentation forbids. ONNX Runtime does the
arithmetic. Work on a stream happens only when it is synchronised, so a missing wait gives wrong boxes.

    python fake_nvidia.py VERSION ARGUMENTS...    runs `hmdnet ARGUMENTS...` on them
"""

from __future__ import annotations

import ctypes
import enum
import json
import re
import sys
import weakref
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np

from hmdnet.runtime.onnx_backend import OnnxBackend

Status = enum.IntEnum("Status", {"cudaSuccess": 0, "cudaErrorMemoryAllocation": 2})
Copy = enum.IntEnum("Copy", {"cudaMemcpyHostToDevice": 1, "cudaMemcpyDeviceToHost": 2})
Capture = enum.IntEnum("Capture", {"cudaStreamCaptureModeGlobal": 0, "cudaStreamCaptureModeThreadLocal": 1})
OK = Status.cudaSuccess


class Stream:
    def __init__(self):
        self.waiting, self.captured = [], None

    def __int__(self):
        return id(self)

    def submit(self, work):
        (self.waiting if self.captured is None else self.captured).append(work)


class CudaRuntime:
    """Like cuda-python, every function returns a tuple that starts with a status."""

    cudaError_t, cudaMemcpyKind, cudaStreamCaptureMode, cudaHostAllocDefault = Status, Copy, Capture, 0

    def __init__(self):
        self.pinned, self.device, self.streams, self.graphs = {}, {}, {}, {}
        self.allocations = self.launches = 0
        self.out_of_memory = False

    def _allocate(self, pool, size):
        assert type(size) is int
        self.allocations += 1
        memory = ctypes.create_string_buffer(size)
        pool[ctypes.addressof(memory)] = memory
        return OK, ctypes.addressof(memory)

    def _keep(self, pool, handle):
        pool[id(handle)] = handle
        return OK, handle

    def _release(self, pool, key):
        del pool[key]
        return (OK,)

    def cudaGetDeviceProperties(self, device):
        return OK, SimpleNamespace(name=b"Xavier".ljust(256, b"\0"))

    def cudaHostAlloc(self, size, flags):
        return self._allocate(self.pinned, size)

    def cudaMalloc(self, size):
        return (Status.cudaErrorMemoryAllocation, None) if self.out_of_memory else self._allocate(self.device, size)

    def cudaFreeHost(self, ptr):
        return self._release(self.pinned, ptr)

    def cudaFree(self, devPtr):
        return self._release(self.device, devPtr)

    def cudaStreamCreate(self):
        return self._keep(self.streams, Stream())

    def cudaStreamDestroy(self, stream):
        return self._release(self.streams, id(stream))

    def cudaMemcpyAsync(self, dst, src, count, kind, stream):
        target, origin = (
            (self.device, self.pinned) if kind is Copy.cudaMemcpyHostToDevice else (self.pinned, self.device)
        )
        assert len(target[dst]) == len(origin[src]) == count
        stream.submit(lambda: ctypes.memmove(target[dst], origin[src], count))
        return (OK,)

    def cudaStreamSynchronize(self, stream):
        assert stream.captured is None, "not allowed during a capture"
        while stream.waiting:
            stream.waiting.pop(0)()
        return (OK,)

    def cudaStreamBeginCapture(self, stream, mode):
        assert isinstance(mode, Capture)
        stream.captured = []
        return (OK,)

    def cudaStreamEndCapture(self, stream):
        graph, stream.captured = SimpleNamespace(nodes=stream.captured), None
        return self._keep(self.graphs, graph)

    def cudaGraphInstantiateWithFlags(self, graph, flags):
        return self._keep(self.graphs, SimpleNamespace(work=graph.nodes))

    def cudaGraphLaunch(self, graphExec, stream):
        self.launches += 1
        stream.waiting += graphExec.work
        return (OK,)

    def cudaGraphDestroy(self, graph):
        return self._release(self.graphs, id(graph))

    def cudaGraphExecDestroy(self, graphExec):
        return self._release(self.graphs, id(graphExec))


class Layer:
    __slots__ = ("dtype", "name", "output_type", "precision")

    def __init__(self, name, dtype):
        self.name, self.dtype, self.precision, self.output_type = name, dtype, None, None

    def get_output(self, index):
        return SimpleNamespace(dtype=self.dtype)

    def set_output_type(self, index, dtype):
        self.output_type = dtype


class Network:
    def __init__(self, strongly_typed):
        self.strongly_typed, self.onnx, self.layers = strongly_typed, None, []

    @property
    def num_layers(self):
        return len(self.layers)

    def get_layer(self, index):
        return self.layers[index]


class OnnxParser:
    num_errors = 1

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        names = {name.decode() for name in re.findall(rb"decode/\w+", model)}
        self._network.onnx = model
        self._network.layers = [Layer(name, "float32") for name in ["/stem/Conv", *names]]
        self._network.layers.append(Layer("decode/Shape", "int32"))
        return bool(names)

    def get_error(self, index):
        return SimpleNamespace(desc=lambda: "Failed to parse the ONNX model.")


class Config:
    __slots__ = ("flags", "timings", "version")

    def __init__(self, version):
        self.version, self.flags, self.timings = version, set(), None

    def set_flag(self, flag):
        self.flags.add(flag.name)

    def set_memory_pool_limit(self, pool, pool_size):
        assert pool_size & (pool_size - 1) == 0

    def create_timing_cache(self, serialized_timing_cache):
        entries = serialized_timing_cache.split() or [self.version.encode()]
        return SimpleNamespace(entries=entries, serialize=lambda: memoryview(b" ".join(entries)))

    def set_timing_cache(self, cache, ignore_mismatch):
        if cache.entries[0] == self.version.encode():
            self.timings = cache
        return self.timings is cache

    def get_timing_cache(self):
        return self.timings


class Context:
    def __init__(self, engine):
        self._engine, self._addresses, self._has_run = weakref.ref(engine), {}, False

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return name in self._engine().shapes

    def execute_async_v3(self, stream_handle):
        stream = self._engine().cuda.streams[stream_handle]
        assert self._has_run or stream.captured is None, "the first run must come before a capture"
        self._has_run = True
        engine, addresses = self._engine, self._addresses
        stream.submit(lambda: engine().run(addresses))
        return True


class Engine:
    def __init__(self, runtime, cuda, header, onnx):
        self._runtime, self.cuda, self._header, self._network = weakref.ref(runtime), cuda, header, OnnxBackend(onnx)
        pixels = np.zeros((*self._network.input_wh[::-1], 3), np.uint8)
        arrays = zip(("pixels", "xyxy", "scores"), (pixels, *self._network(pixels)))
        self.shapes = {name: (1, *array.shape) for name, array in arrays}

    def get_tensor_shape(self, name):
        return self.shapes.get(name, ())

    def create_execution_context(self):
        return Context(self)

    def run(self, addresses):
        assert self._runtime(), "the runtime must outlive its engines"
        pixels = np.frombuffer(self.cuda.device[addresses["pixels"]], np.uint8).reshape(self.shapes["pixels"][1:])
        xyxy, scores = self._network(pixels)
        if self._header["half_decoding"]:
            xyxy = xyxy.astype(np.float16)
        for name, values in {"xyxy": xyxy + self._header["shift"], "scores": scores}.items():
            np.frombuffer(self.cuda.device[addresses[name]], np.float32)[:] = values.ravel()


def make_tensorrt(version, cuda):
    major = int(version.split(".")[0])
    trt = ModuleType("tensorrt")
    trt.__version__, trt.__spec__, trt.float32, trt.builds = version, ModuleSpec("tensorrt", None), "float32", []
    creation = {8: {"EXPLICIT_BATCH": 0}, 10: {"EXPLICIT_BATCH": 0, "STRONGLY_TYPED": 1}, 11: {"STRONGLY_TYPED": 0}}[
        major
    ]
    trt.NetworkDefinitionCreationFlag = enum.IntEnum("Creation", creation)
    trt.BuilderFlag = enum.Enum("Flag", "TF32" if major >= 11 else "TF32 FP16 INT8 OBEY_PRECISION_CONSTRAINTS")
    trt.MemoryPoolType = enum.Enum("Pool", "WORKSPACE")
    trt.OnnxParser = OnnxParser

    class Logger:
        WARNING = 2

        def __init__(self, min_severity):
            pass

    class Builder:
        def __init__(self, logger):
            assert isinstance(logger, Logger)

        def create_network(self, flags):
            assert major > 8 or flags == 1, "the ONNX parser needs an explicit batch"
            return Network(major >= 11 or bool(flags & 2))

        def create_builder_config(self):
            return Config(version)

        def build_serialized_network(self, network, config):
            pinned = [layer for layer in network.layers if layer.precision]
            if network.strongly_typed and (config.flags or pinned):
                return None
            if not network.strongly_typed and b"QuantizeLinear" in network.onnx and "INT8" not in config.flags:
                return None
            if any(layer.dtype != "float32" for layer in pinned):
                return None
            decoding = [
                layer for layer in network.layers if layer.name.startswith("decode/") and layer.dtype == "float32"
            ]
            obeyed = "OBEY_PRECISION_CONSTRAINTS" in config.flags and all(
                layer.precision and layer.output_type for layer in decoding
            )
            header = {"version": version, "half_decoding": "FP16" in config.flags and not obeyed, "shift": 0}
            header["size"] = len(network.onnx)
            trt.builds.append(
                SimpleNamespace(flags=config.flags, pinned=pinned, cached=len(config.timings.entries) - 1)
            )
            config.timings.entries.append(b"tactic")
            return memoryview(json.dumps(header).encode() + b"\n" + network.onnx)

    class Runtime:
        def __init__(self, logger):
            assert isinstance(logger, Logger)

        def deserialize_cuda_engine(self, serialized_engine):
            text, _, onnx = serialized_engine.partition(b"\n")
            header = json.loads(text)
            return (
                Engine(self, cuda, header, onnx)
                if (header["version"], header["size"]) == (version, len(onnx))
                else None
            )

    trt.Logger, trt.Builder, trt.Runtime = Logger, Builder, Runtime
    return trt


def modules(version):
    """Entries for sys.modules. JetPack 5's cuda-python has the runtime under an older name."""
    cuda = CudaRuntime()
    old = version.startswith("8.")
    return {
        "tensorrt": make_tensorrt(version, cuda),
        "cuda.cudart": cuda if old else None,
        "cuda.bindings.runtime": None if old else cuda,
    }


if __name__ == "__main__":
    from hmdnet.cli.main import main

    sys.modules.update(modules(sys.argv.pop(1)))
    main()
