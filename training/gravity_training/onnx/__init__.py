"""Policy networks as ONNX files. See docs/bridges.md."""

import os

from gravity_env.errors import needs_extra

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else checking a file would be reported

with needs_extra("onnx", "Exporting to ONNX"):
    import onnxruntime  # noqa: F401
    import onnxscript  # noqa: F401 - torch imports it only once it exports

    from gravity_training.onnx.exporting import export_agent

__all__ = ["export_agent"]
