"""All that we know of TensorFlow: its private names, flavours, libraries and symbols."""
