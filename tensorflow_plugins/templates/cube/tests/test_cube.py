"""The fixtures come with tensorflow-plugins. Each loads the plugin in a fresh process."""

import numpy as np


def cubes(values):
    from my_plugin import cube

    return cube(values).numpy().tolist()


def traced_result(shape, dtype):
    import tensorflow as tf
    from my_plugin import cube

    result = tf.function(cube).get_concrete_function(tf.TensorSpec(shape, dtype)).outputs[0]
    return result.shape.as_list(), result.dtype.name


def test_values(run_with_plugin):
    assert run_with_plugin("my-plugin", cubes, [[-2.0, 0.5]]) == [[-8.0, 0.125]]


def test_shape_inference(run_with_plugin):
    spec = [None, 3], "float64"
    assert run_with_plugin("my-plugin", traced_result, *spec) == spec


def test_gradient(check_gradient):
    check_gradient("my-plugin", "MyPluginCube", {"x": np.array([-2.0, 0.0, 0.5, 3.0])})
