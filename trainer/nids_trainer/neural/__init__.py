"""The Keras networks, their losses, their training and their conversion to ONNX."""

from nids_trainer.neural import backend

__all__ = ["backend"]
