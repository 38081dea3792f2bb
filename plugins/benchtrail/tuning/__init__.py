"""Kernel tuning results: merging them, keeping them in ONNX models, and measuring those models."""
