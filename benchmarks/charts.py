"""The manual's pictures, drawn from the folders that runs leave."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import runner
from runner.core.timeline import PHASES

_OURS, _PEERS = "#2b6cb0", "#a0aec0"
_COLOURS = dict(zip(PHASES, ("#dd8a2e", _OURS, "#38a169"), strict=True))


def ladder(folders: list[Path]) -> None:
    """A panel for each folder from `python -m benchmarks.kernels ladder`."""
    _, panels = plt.subplots(1, len(folders), figsize=(5.5 * len(folders), 3.2), squeeze=False)
    for panel, folder in zip(panels[0], folders, strict=True):
        rows = runner.load(folder).iloc[1:]  # the first job only finds out the kind of device
        speeds = rows.groupby("kernel", sort=False)["kernel_gflops"].median()
        colours = [_PEERS if x in ("clblast", "cublas", "numpy") else _OURS for x in speeds.index]
        bars = panel.barh(list(speeds.index), speeds, color=colours)
        panel.bar_label(bars, fmt="{:,.0f}", padding=3)
        panel.set_title(f"{rows['device'].iloc[0]}, float32, size {rows['m'].iloc[0]}")
        panel.set(xlabel="GFLOP/s", xlim=(0, 1.18 * speeds.max()))
        panel.invert_yaxis()


def timeline(folders: list[Path]) -> None:
    """A panel for each job in a folder, showing its last iteration."""
    rows, events = runner.load(folders[0]), pd.read_csv(folders[0] / "events.csv")
    _, panels = plt.subplots(len(rows), figsize=(9, 1.7 * len(rows)), sharex=True, squeeze=False)
    for panel, (_, row) in zip(panels[:, 0], rows.iterrows(), strict=True):
        own = events[events["job"] == row["job"]]
        own = own[own["iteration"] == own["iteration"].max()]
        starts, lengths = own["started"] - own["started"].min(), own["ended"] - own["started"]
        lanes, colours = own["phase"].map(PHASES.index), own["phase"].map(_COLOURS)
        panel.barh(lanes, lengths / 1e6, left=starts / 1e6, color=colours, edgecolor="white")
        panel.set_yticks(range(len(PHASES)), PHASES)
        panel.set_title(f"memory={row['memory']}, size {row['m']}, {row['device']}", loc="left")
        panel.invert_yaxis()
    plt.xlabel("ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", choices=["ladder", "timeline"])
    parser.add_argument("folders", nargs="+", type=Path)
    options = parser.parse_args()
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    {"ladder": ladder, "timeline": timeline}[options.chart](options.folders)
    plt.tight_layout()
    plt.savefig(f"docs/{options.chart}.png", dpi=110)
