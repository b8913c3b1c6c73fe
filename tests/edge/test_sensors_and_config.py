import json
import os

import pytest
from helpers import wait_for, write_files

from hmdnet import HmdnetError
from hmdnet.edge import sensors
from hmdnet.edge.chores import Chore
from hmdnet.edge.config import AgentConfig
from hmdnet.edge.messages import Sensors

MEMORY = "RAM 2100/6854MB (lfb 3x4MB) SWAP 0/3427MB IRAM 0/252kB CPU [4%@1190,off] EMC_FREQ 0% GR3D_FREQ @306 APE 150 "


@pytest.mark.parametrize(
    ("rails", "watts"),
    [
        ("", None),
        ("GPU 463/463 CPU 310/300 SOC 1000/1000", 1.773),
        ("VDD_IN 6120mW/6000mW VDD_CPU_GPU_CV 2000mW/2000mW VDD_SOC 1000mW/1000mW", 6.12),
        ("VDD_IN 6120mW/6000mW/7000mW VDD_SOC 1000mW/1000mW/1200mW", 6.12),
        ("VDD_GPU 3000mW VIN 28548mW", 28.548),
        ("VDD_GPU_SOC 1500mW/1500mW VDD_CPU_CV -398mW/-398mW VIN_SYS_5V0 2500mW/2500mW VDDQ_VDD2_1V8AO 400mW/400mW", 4),
    ],
)
def test_power_counts_each_watt_once(rails, watts):
    assert sensors.watts(MEMORY + rails) == pytest.approx(watts)


def test_sensors_are_read_while_work_runs(tmp_path, monkeypatch):
    assert sensors.observe(lambda: 7) == (7, Sensors())
    lines = "".join(f"{MEMORY}CV0@-256C PMIC@100C cpu@4{n}.5C VDD_IN {n}000mW/1mW\n" for n in (5, 7)) + "VDD_IN 1mW"
    programs = {
        "tegrastats": f"#!/bin/sh\nprintf %s '{lines}' >> $4\ntouch written\nexec sleep 60",
        "nvpmodel": "#!/bin/sh\nprintf 'NV Power Mode: MODE_20W_6CORE\\n8\\nNVPM ERROR: no access\\n'\nexit 1",
    }
    for name in programs:
        (write_files(tmp_path, programs) / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    _, readings = sensors.observe(lambda: wait_for((tmp_path / "written").exists))
    assert readings == Sensors(mean_watts=6, max_celsius=47.5, power_mode="MODE_20W_6CORE")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"url": "http://mlflow.example.com"}, "plain http"),
        ({"url": "https://me:hunter2@mlflow.example.com"}, "without a user or password"),
        ({"pasword": "hunter2"}, "pasword: Extra inputs"),
        ({"password": ["hunter2"]}, "password: "),
        ({"name": "../x"}, "name: "),
        ({"name": "local"}, "needs no agent"),
        ({"format_version": 2}, "newer hmdnet"),
    ],
)
def test_a_bad_config_names_the_key_and_never_a_secret(changes, cause):
    fields = {"name": "gate-3", "url": "https://mlflow.example.com", "model": "hmdnet", "password": "hunter2"}
    assert "hunter2" not in repr(AgentConfig.parse(json.dumps(fields), "agent.json"))
    with pytest.raises(HmdnetError, match=f"agent.json: .*{cause}") as caught:
        AgentConfig.parse(json.dumps(fields | changes), "agent.json")
    assert "hunter2" not in str(caught.value)


def test_a_failing_chore_backs_off_logs_once_and_recovers(caplog):
    outcomes = iter([HmdnetError("down")] * 5 + [None])

    def work():
        if error := next(outcomes):
            raise error

    chore = Chore("update", work, period=30, longest_pause=300)
    for longest in (60, 120, 240, 300, 300, 30):
        chore.run()
        assert 0.74 * longest < chore.seconds_left <= longest
    assert (chore.problem, caplog.text.count("update: down")) == (None, 1)
