"""The plugin that lets ONNX Runtime 1.24 and later run a model's dense layers through denserun.

name = denserun.onnxruntime.get_ep_name()
onnxruntime.register_execution_provider_library(name, denserun.onnxruntime.get_library_path())
options = onnxruntime.SessionOptions()
options.add_provider_for_devices([d for d in onnxruntime.get_ep_devices() if d.ep_name == name], {})
session = onnxruntime.InferenceSession("model.onnx", options)
"""

import ctypes
import os
from pathlib import Path

from ._errors import ResourceExhaustedError
from ._packages import package_dirs
from ._reports import Health, read_health

__all__ = ["get_ep_name", "get_health", "get_library_path"]

_LIBRARY = Path(__file__).parent / "lib" / "libdenserun_onnxruntime.so"
_Visit = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p)

if not _LIBRARY.exists():
    raise ImportError(
        "this build of denserun has no ONNX Runtime plugin. In denserun's sources, run "
        "`./dev onnxruntime` and then `./dev wheel`; or build the wheel with CMAKE_PREFIX_PATH "
        "naming a folder that has ONNX Runtime's headers, such as conda-forge's onnxruntime-cpp"
    )


def get_ep_name() -> str:
    return "DenserunExecutionProvider"


def get_library_path() -> str:
    """Also tells the plugin where pip may have put CUDA, by DENSERUN_PACKAGE_DIRS."""
    os.environ.setdefault("DENSERUN_PACKAGE_DIRS", ":".join(package_dirs()))
    return str(_LIBRARY)


def get_health() -> list[Health]:
    """One for each policy that a session is using."""
    texts: list[tuple[bytes, bytes]] = []
    visit = _Visit(lambda report, metrics, _: texts.append((report, metrics)))
    if ctypes.CDLL(str(_LIBRARY)).denserun_onnxruntime_health(visit, None) != 0:
        raise ResourceExhaustedError("out of memory")
    return [read_health(report.decode(), metrics.decode()) for report, metrics in texts]
