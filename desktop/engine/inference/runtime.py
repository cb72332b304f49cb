"""onnxruntime sessions, without telemetry and without idle spinning."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any


@contextmanager
def _override_environment_variable(name: str, value: str) -> Iterator[None]:
    previous_value = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if previous_value is None:
            del os.environ[name]
        else:
            os.environ[name] = previous_value


# onnxruntime reads the variable during its import, so the host's environment can be restored.
with _override_environment_variable("ORT_DISABLE_TELEMETRY", "1"):
    import onnxruntime

onnxruntime.disable_telemetry_events()  # Windows ignores the variable.

type Session = onnxruntime.InferenceSession

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"
CPU_ONLY_OPERATOR_PREFIXES = (b"DynamicQuantize", b"ConvInteger", b"MatMulInteger", b"QLinear")
"""CUDA lacks these int8 operators, so it would copy tensors to the CPU and back in every layer."""
LOG_SEVERITY_FATAL = 4


def open_session(model: Path | bytes, thread_count: int = 1) -> Session:
    """Create a thread-safe session. Each concurrent run uses up to `thread_count` threads.

    It uses CUDA if that is installed, works and suits the graph. Otherwise it uses the CPU.
    """
    if CUDA_PROVIDER in onnxruntime.get_available_providers() and not _has_cpu_operators(model):
        with suppress(Exception):  # If the model is the cause, the CPU session raises again.
            return _CudaSession(model, thread_count)
    return _create_session(model, thread_count, [CPU_PROVIDER])


class _CudaSession:
    """A session that switches to the CPU for good if a run fails on CUDA alone.

    onnxruntime's own fallback prints to standard output and is not thread-safe.
    """

    def __init__(self, model: Path | bytes, thread_count: int) -> None:
        self._session = _create_session(model, thread_count, [CUDA_PROVIDER, CPU_PROVIDER])
        self._get_cpu_session = cache(partial(_create_session, model, thread_count, [CPU_PROVIDER]))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def run(self, output_names: Sequence[str] | None, feed: Mapping[str, Any]) -> Any:
        with suppress(Exception):  # If the input is the cause, the CPU session raises again.
            return self._session.run(output_names, feed)
        cpu_session = self._get_cpu_session()
        outputs = cpu_session.run(output_names, feed)
        self._session = cpu_session
        return outputs


def _create_session(model: Path | bytes, thread_count: int, providers: list[str]) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    # Threads spin between the operators of one run, which is faster than waking them, then sleep.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = LOG_SEVERITY_FATAL
    return onnxruntime.InferenceSession(model, options, providers=providers, enable_fallback=False)


def _has_cpu_operators(model: Path | bytes) -> bool:
    """Operator types are stored as plain text, so a search finds them without parsing the graph."""
    data = model if isinstance(model, bytes) else model.read_bytes()
    return any(prefix in data for prefix in CPU_ONLY_OPERATOR_PREFIXES)
