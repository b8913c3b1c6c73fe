"""Power, temperature and power mode, from a Jetson's tegrastats and nvpmodel."""

from __future__ import annotations

import re
import shutil
import statistics
import subprocess
import tempfile
from typing import Callable, TypeVar

from hmdnet.edge.messages import Sensors

_Result = TypeVar("_Result")

_WHOLE_BOARD = ("VDD_IN", "VIN")  # every other rail is a part of these
_PART_OF_ANOTHER = ("VDDQ_VDD2_1V8AO",)  # on AGX Orin, of VIN_SYS_5V0
_ABSENT_BELOW = -100  # an absent sensor reads -256C
_NO_THERMOMETER = ("PMIC",)  # reads a constant


def observe(work: Callable[[], _Result]) -> tuple[_Result, Sensors]:
    """Do the work, and say what the sensors read meanwhile."""
    if not shutil.which("tegrastats"):
        return work(), Sensors(power_mode=power_mode())
    with tempfile.NamedTemporaryFile("r", errors="replace") as log:
        with subprocess.Popen(["tegrastats", "--interval", "100", "--logfile", log.name]) as tegrastats:
            try:
                result = work()
            finally:
                tegrastats.kill()
        lines = [line for line in log if line.endswith("\n")]
    power = [value for value in map(watts, lines) if value is not None]
    hottest = max((value for line in lines for value in celsius(line)), default=None)
    return result, Sensors(
        mean_watts=statistics.mean(power) if power else None, max_celsius=hottest, power_mode=power_mode()
    )


def watts(line: str) -> float | None:
    """A rail reads `NAME 463/463`, `NAME 6120mW/6120mW`, the same with a third value, or `NAME 28548mW`."""
    readings = re.findall(r"(?<!\S)([A-Z]\w*) (-?\d+)(?:mW(?:/-?\d+mW)*|/-?\d+)(?!\S)", line)
    rails = {name: max(int(milliwatts), 0) / 1000 for name, milliwatts in readings if name not in _PART_OF_ANOTHER}
    whole = [rails[name] for name in _WHOLE_BOARD if name in rails]
    return whole[0] if whole else sum(rails.values()) if rails else None


def celsius(line: str) -> list[float]:
    readings = re.findall(r"(\w+)@(-?[\d.]+)C", line)
    return [float(value) for name, value in readings if float(value) > _ABSENT_BELOW and name not in _NO_THERMOMETER]


def power_mode() -> str | None:
    try:
        # It may print the mode, then complain and fail.
        output = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=10, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.search(r"NV Power Mode: *(\S.*)", output)
    return match[1].strip() if match else None
