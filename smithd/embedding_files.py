"""The files of an embedding model, for the command that downloads them and the process that runs them."""

import platform

_QUANTISED = "qint8_arm64" if platform.machine() in ("arm64", "aarch64") else "quint8_avx2"

# The first of these that a model has is used. Quantised weights are a quarter the size, and faster.
WEIGHTS = (
    "onnx/model_quantized.onnx",
    f"onnx/model_{_QUANTISED}.onnx",
    "onnx/model.onnx",
    "model_quantized.onnx",
    "model.onnx",
)
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
