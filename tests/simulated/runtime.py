"""CUDA's runtime and driver: memory, streams and launches."""

import ctypes

from cupy_backends.cuda.api import driver, runtime

from simulated import Launch, device

C_TYPES = {
    "PyObject *": ctypes.py_object,
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "intptr_t": ctypes.c_ssize_t,
}
# Fresh memory is filled with NaN up to this size, so that reading it shows.
POISONED = 2**26

libc = ctypes.CDLL(None)
libc.malloc.restype, libc.malloc.argtypes = ctypes.c_void_p, [ctypes.c_size_t]
libc.free.argtypes = [ctypes.c_void_p]
new_capsule = ctypes.pythonapi.PyCapsule_New
new_capsule.restype = ctypes.py_object
new_capsule.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p]
allocations = {}
# Modules and functions, by the number that CuPy holds for each. 0 would be a null pointer.
handles = [None]


def replace(module, name, function):
    """Put `function` in a Cython module's table. Only modules imported later will find it there."""
    signature = repr(module.__pyx_capi__[name]).split('"')[1]
    result, parameters = signature[:-1].split("(")
    types = [C_TYPES[kind] for kind in parameters.split(", ") if kind in C_TYPES]
    returned = C_TYPES.get(result.strip(), ctypes.py_object)
    pointer, label = ctypes.PYFUNCTYPE(returned, *types)(function), signature.encode()
    # For good, since CuPy still frees memory while Python shuts down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((pointer, label)))
    module.__pyx_capi__[name] = new_capsule(ctypes.cast(pointer, ctypes.c_void_p), label, None)
    setattr(module, name, function)


def malloc(size, *_):
    pointer = libc.malloc(max(size, 1))
    allocations[pointer] = size
    ctypes.memset(pointer, 0xFF, min(size, POISONED))
    return pointer


def free(pointer, *_):
    allocations.pop(pointer, None)
    libc.free(pointer)


def copy(to, source, size, kind, *_):
    device.calls["copy"] += 1
    device.cells_to_host += size // 8 * (kind == runtime.memcpyDeviceToHost)
    ctypes.memmove(to, source, size)


def fill(pointer, value, size, *_):
    device.calls["fill"] += 1
    ctypes.memset(pointer, value, size)


def wait(*_):
    device.calls["wait"] += 1


def attribute(which, _):
    return {
        runtime.cudaDevAttrMultiProcessorCount: device.multiprocessors,
        runtime.cudaDevAttrSingleToDoublePrecisionPerfRatio: device.float64_ratio,
        # The major version of the compute capability.
        75: 9,
    }.get(which, 0)


def handle(thing):
    handles.append(thing)
    return len(handles) - 1


def get_function(module, name):
    path, mode = handles[module].split("|")
    entry = ctypes.cast(getattr(ctypes.CDLL(path), f"run_{name}"), ctypes.c_void_p)
    return handle((name, entry, int(mode), path))


def install(scheduler):
    def launch(function, across, down, deep, threads, rows, layers, shared, stream, arguments, _):
        name, entry, mode, path = handles[function]
        device.calls["launch"] += 1
        device.launches.append(Launch(name, across * down, path))
        if not device.idle:
            sizes = across, down, threads, deep * rows * layers
            scheduler.run_grid(entry, mode, device.backwards, *sizes, ctypes.c_void_p(arguments))

    def returning(value):
        return lambda *_: value

    functions = {
        "malloc": malloc,
        "free": free,
        "hostAlloc": lambda size, flags: libc.malloc(size),
        "freeHost": free,
        "memGetInfo": lambda: (device.memory - sum(allocations.values()), device.memory),
        "deviceGetAttribute": attribute,
        "getDeviceProperties": returning({"name": b"Simulated device (no GPU)", "warpSize": 32}),
    }
    for names, function in {
        "memcpy memcpyAsync": copy,
        "memset memsetAsync": fill,
        "deviceSynchronize streamSynchronize eventSynchronize": wait,
        "setDevice _ensure_context eventRecord eventDestroy streamDestroy": returning(None),
        "streamWaitEvent": returning(None),
        "getDevice streamIsCapturing eventQuery pointerGetMemoryType": returning(0),
        "getDeviceCount eventCreate eventCreateWithFlags": returning(1),
        "streamCreateWithFlags streamCreateWithPriority": returning(16),
        "driverGetVersion runtimeGetVersion": returning(13000),
        "pointerGetAttributes": lambda at: runtime.PointerAttributes(0, at, 0, 2),
    }.items():
        functions |= dict.fromkeys(names.split(), function)
    for name, function in functions.items():
        replace(runtime, name, function)
    replace(driver, "moduleLoadData", lambda text: handle(text.decode()))
    replace(driver, "moduleGetFunction", get_function)
    replace(driver, "moduleUnload", returning(None))
    replace(driver, "launchKernel", launch)
