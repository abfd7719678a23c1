"""Policy networks as ONNX files. See docs/bridges.md."""

import os

from gravity_env.errors import needs_extra

# ONNX Runtime reports to Microsoft by default. It reads this variable as it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

with needs_extra("onnx", "Exporting to ONNX"):
    import onnxruntime
    import onnxscript  # noqa: F401 - torch imports it only once it exports

    from gravity_training.onnx.exporting import export_agent

onnxruntime.disable_telemetry_events()  # for Windows, and for a runtime that was imported before

__all__ = ["export_agent"]
