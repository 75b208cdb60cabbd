"""Where runs execute, and how much room there is."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax
import psutil

from actlab.phrases import counted

Device = Any  # jax.Device, which type checkers see as a variable
DeviceLike = str | Device | Sequence[Device] | None


def find_devices(device: DeviceLike = None) -> tuple[Device, ...]:
    """Return the devices that "cpu", "gpu", a device or several stand for.

    None takes JAX's default: every accelerator, or the processor.
    """
    device = jax.config.values["jax_default_device"] if device is None else device
    if device is None or isinstance(device, str):
        try:
            found = jax.local_devices(backend=device and device.lower())
        except RuntimeError:
            raise ValueError(
                f"JAX has no device {device!r} here; it has {jax.default_backend()!r}. "
                "For an NVIDIA GPU, install actlab with its cuda extra."
            ) from None
        return tuple(found[:1] if found[0].platform == "cpu" else found)
    found = tuple(device) if isinstance(device, Sequence) else (device,)
    if not found or not all(isinstance(each, jax.Device) for each in found):
        raise ValueError(f'device must be "cpu", "gpu" or JAX devices, not {device!r}.')
    return found


def describe_devices(devices: Sequence[Device]) -> str:
    """Name the devices, as in "cpu (8 cores)"."""
    first = devices[0]
    if first.platform == "cpu":
        return f"cpu ({counted(cores(), 'core')})"
    return f"{first.platform} ({len(devices)} × {first.device_kind})"


def cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def memory(device: Device) -> int:
    """Return the bytes that runs may fill: half of what the device has."""
    total = (device.memory_stats() or {}).get("bytes_limit") or psutil.virtual_memory().total
    return total // 2
