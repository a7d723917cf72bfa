"""Where this Python keeps its packages. The library knows where CUDA lies within them."""

import os
import sys


def package_dirs() -> list[str]:
    """The folders that imports search, and then those that may be conda environments."""
    folders = [*sys.path, sys.prefix, sys.base_prefix, os.environ.get("CONDA_PREFIX")]
    return list(dict.fromkeys(each for each in folders if each and isinstance(each, str)))
