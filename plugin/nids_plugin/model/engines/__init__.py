"""Runs a bundle's two graphs: with TensorRT on a GPU, with ONNX Runtime without one.

`choice` picks the engine. `library` finds TensorRT and `gpu` the device. `builder` makes an
engine, `store` keeps it, `runner` runs it, and `guard` lets none be used that differs from ONNX
Runtime.
"""
