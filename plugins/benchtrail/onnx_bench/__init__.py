"""Measures ONNX models with onnxruntime, in a process of its own."""
