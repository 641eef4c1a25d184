"""The gradients of this plugin's ops."""


def register():
    """Named in plugin.toml, and called once the library is loaded."""
    import tensorflow as tf

    @tf.RegisterGradient("MyPluginCube")
    def cube_gradient(op, upstream):
        (x,) = op.inputs
        return upstream * 3 * tf.square(x)
