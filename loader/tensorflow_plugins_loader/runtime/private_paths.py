"""Where TensorFlow keeps its native runtime. Paths are relative to the `tensorflow` package."""

RUNTIME_MODULE = "python/_pywrap_tensorflow_internal"
"""The extension module that `import tensorflow` opens first, which loads the other libraries."""

RUNTIME_FILES = (f"{RUNTIME_MODULE}.so", f"{RUNTIME_MODULE}.pyd")
"""Its file on Linux and macOS, and on Windows."""

GLOBAL_FLAGS_FILE = "python/pywrap_dlopen_global_flags.py"
"""A TensorFlow that ships this file opens its runtime with RTLD_GLOBAL."""

WINDOWS_COMMON_FILE = "python/_pywrap_tensorflow_common.dll"
"""Where this exists (Windows, from 2.20), it exports the C API in place of the runtime module."""
