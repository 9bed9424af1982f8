"""Stand-ins for CuPy and TensorRT's runtime, on the CPU.

A stream does nothing until something waits for it, so a missing wait reads stale data. New memory is NaN.
"""

import ctypes
import functools
from types import SimpleNamespace

import numpy as np
import onnxruntime


class Stream:
    every = {}  # noqa: RUF012

    def __init__(self, non_blocking=False):
        self.ptr, self.queue, self.done, self.captured = id(self), [], 0, None
        self.every[self.ptr] = self

    def add(self, work):
        (self.queue if self.captured is None else self.captured).append(work)

    def run_to(self, position):
        while self.done < position:
            self.done += 1
            self.queue[self.done - 1]()

    def synchronize(self):
        assert self.captured is None, "a stream cannot be waited for while it is captured"
        self.run_to(len(self.queue))

    def record(self):
        return functools.partial(self.run_to, len(self.queue))

    def wait_event(self, event):
        self.add(event)

    def begin_capture(self):
        self.captured = []

    def end_capture(self):
        work, self.captured = self.captured, None
        return SimpleNamespace(launch=lambda stream: stream.queue.extend(work))


class Device:
    id, compute_capability = 0, "86"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


class Foreign:
    """Another library's device array."""

    def __init__(self, values):
        self.values = values

    @property
    def __cuda_array_interface__(self):
        return self.values.__array_interface__


class Array(Foreign):
    device = Device()

    def __getattr__(self, name):
        if name not in ("shape", "dtype", "strides", "ndim", "size"):
            raise AttributeError(name)
        return getattr(self.values, name)

    def __len__(self):
        return len(self.values)

    @property
    def data(self):
        return SimpleNamespace(ptr=self.values.ctypes.data)

    def reshape(self, *shape):
        return Array(self.values.reshape(*shape))

    def __getitem__(self, index):
        return Array(self.values[index])

    def get(self):
        CURRENT.synchronize()
        return self.values.copy()


def empty(shape, dtype):
    values = np.empty(shape, dtype)
    values.view(np.uint8).fill(255)
    return values


def on(stream, function, *arguments):
    Stream.every[stream].add(functools.partial(function, *arguments))


def copy_rows(to, to_pitch, source, source_pitch, width, height):
    for row in range(height):
        ctypes.memmove(to + row * to_pitch, source + row * source_pitch, width)


CURRENT = Stream()
cupyx = SimpleNamespace(empty_pinned=empty)
cupy = SimpleNamespace(
    ndarray=Array,
    empty=lambda shape, dtype: Array(empty(shape, dtype)),
    asarray=lambda array: Array(array.values if isinstance(array, Foreign) else array.copy()),
    ascontiguousarray=lambda array: Array(np.ascontiguousarray(array.get())),
    cuda=SimpleNamespace(
        Device=Device,
        Stream=Stream,
        get_current_stream=lambda: CURRENT,
        runtime=SimpleNamespace(
            memcpyDefault=4,
            getDeviceCount=lambda: 1,
            getDeviceProperties=lambda _: {"name": b"CPU twin"},
            memcpyAsync=lambda to, source, size, _, stream: on(stream, ctypes.memmove, to, source, size),
            memcpy2DAsync=lambda *arguments: on(arguments[-1], copy_rows, *arguments[:-2]),
            memsetAsync=lambda to, value, size, stream: on(stream, ctypes.memset, to, value, size),
        ),
    ),
)


class Kernels:
    """`_C`, with each launch put on the stream that is its last argument."""

    def __init__(self, module):
        self.module, self.launches = module, 0

    def __getattr__(self, name):
        value = getattr(self.module, name)
        if name not in ("chain", "csat", "ms_pool", "tile_gains", "decode", "select", "refine"):
            return value

        def launch(*arguments):
            self.launches += 1
            value(*arguments)

        return lambda *arguments: on(arguments[-1], launch, *arguments)


class Strategy:
    LAZY, EAGER = range(2)


class RuntimeCache:
    """Its kernels are the batch sizes that they are specialised for."""

    def __init__(self):
        self._sizes, self.compiled = set(), []

    def _specialise(self, size):
        if size not in self._sizes:
            self._sizes.add(size)
            self.compiled.append(size)

    def serialize(self):
        return memoryview(bytes(sorted(self._sizes)))

    def deserialize(self, blob):
        self._sizes.update(blob)
        return True


class RuntimeConfig:
    __slots__ = ("_cache", "dynamic_shapes_kernel_specialization_strategy")

    def __init__(self):
        self._cache, self.dynamic_shapes_kernel_specialization_strategy = RuntimeCache(), Strategy.LAZY

    def create_runtime_cache(self):
        return RuntimeCache()

    def set_runtime_cache(self, cache):
        self._cache = cache
        return True

    def get_runtime_cache(self):
        return self._cache


class Context:
    def __init__(self, session, config):
        self.session, self.config, self.addresses = session, config, {}

    def set_input_shape(self, name, shape):
        self.shape = shape
        return name == "tiles"

    def set_tensor_address(self, name, memory):
        self.addresses[name] = memory
        return True

    def execute_async_v3(self, stream_handle):
        is_eager = self.config.dynamic_shapes_kernel_specialization_strategy == Strategy.EAGER
        if is_eager and Stream.every[stream_handle].captured is None:  # a lazy one is never ready in time
            self.config.get_runtime_cache()._specialise(self.shape[0])

        def run():
            tiles = np.frombuffer(ctypes.string_at(self.addresses["tiles"], int(np.prod(self.shape))), np.uint8)
            results = self.session.run(None, {"tiles": tiles.reshape(self.shape)})
            for output, values in zip(self.session.get_outputs(), results, strict=True):
                ctypes.memmove(self.addresses[output.name], values.ctypes.data, values.nbytes)

        on(stream_handle, run)
        return True


class Engine:
    """Its plan is the ONNX graph."""

    def __init__(self, plan):
        self.session = onnxruntime.InferenceSession(plan)
        self.tensors = {each.name: each.shape for each in (*self.session.get_inputs(), *self.session.get_outputs())}

    @property
    def num_io_tensors(self):
        return len(self.tensors)

    def get_tensor_name(self, index):
        return sorted(self.tensors, reverse=True)[index]

    def get_tensor_shape(self, name):
        return (-1, *self.tensors[name][1:])

    def create_runtime_config(self):
        return RuntimeConfig()

    def create_execution_context(self, runtime_config=None):
        return Context(self.session, runtime_config or RuntimeConfig())


class Runtime:
    def __init__(self, logger):
        pass

    def deserialize_cuda_engine(self, serialized_engine):
        return Engine(serialized_engine)
