"""Sets TensorFlow up, before any module here imports it."""

import importlib.util
import os

from nids_plugin.errors import NidsError

# These are read when the libraries are first imported.
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # slower on layers this small, and it prints

if importlib.util.find_spec("tensorflow") is None:
    raise NidsError("training needs TensorFlow: install nids with its `train` extra")
