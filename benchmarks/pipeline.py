"""Time a whole `dvc repro` in a new workspace, stage by stage, and then a second one that has nothing to do.

python benchmarks/pipeline.py DIR [the options of `hmdnet init`]
"""

import re
import subprocess
import sys
import time

from hmdnet.tables import render_table


def timed_repro(folder: str) -> dict[str, float]:
    marks = [("DVC's start", time.perf_counter())]
    with subprocess.Popen(["dvc", "repro"], cwd=folder, stdout=subprocess.PIPE, text=True) as dvc:
        for line in dvc.stdout or ():
            print(line, end="")
            if started := re.match(r"Running stage '(.+)'", line):
                marks.append((started[1], time.perf_counter()))
    if dvc.returncode:
        sys.exit(dvc.returncode)
    ends = [moment for _, moment in marks[1:]] + [time.perf_counter()]
    return {name: end - start for (name, start), end in zip(marks, ends, strict=True)}


def main() -> None:
    folder, *options = sys.argv[1:]
    subprocess.run(["hmdnet", "init", folder, *options], check=True)
    first = timed_repro(folder)
    total, again = sum(first.values()), sum(timed_repro(folder).values())
    rows = {**first, "whole run": total, "second run": again}
    print(render_table(("", "seconds", "share"), [(name, f"{s:.1f}", f"{s / total:.0%}") for name, s in rows.items()]))


if __name__ == "__main__":
    main()
