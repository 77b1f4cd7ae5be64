"""The Keras networks, their losses, their training and their conversion to ONNX."""

import importlib.util
import os

from nids_plugin.errors import NidsError

# Both are read when the libraries are first imported.
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

if importlib.util.find_spec("tensorflow") is None:
    raise NidsError("training needs TensorFlow: install nids with its `train` extra")
