"""Adds the op MyPluginCube to TensorFlow."""

import tensorflow_plugins

__version__ = "0.1.0"


def cube(x, name=None):
    """Each element of `x`, a float32 or float64 tensor, to the third power."""
    return tensorflow_plugins.ops("my-plugin").MyPluginCube(x=x, name=name)
