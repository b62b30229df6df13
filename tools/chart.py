#!/usr/bin/env python3
"""Draw Harmonium's speed over the best peer's, from the JSON that compare.py writes.

tools/compare.py --device gpu --json times.json && tools/chart.py times.json docs/ratios.svg
"""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

from compare import by_workload
from workloads import WORKLOADS

WIDTH, LABELS, LONGEST_BAR, ROW, TOP = 720, 304, 360, 26, 48


def ratios(times: dict[str, Any]) -> dict[str, float]:
    """For the first kernel family that was timed."""
    ours = next(iter(by_workload(times["harmonium"]).values()))
    peers = by_workload(times["peers"]).values()
    return {name: min(p[name] for p in peers if name in p) / own for name, own in ours.items()}


def draw(bars: dict[str, float], title: str) -> str:
    scale = LONGEST_BAR / max(1, *bars.values())
    bottom = TOP + ROW * len(bars)
    parts = [f'<text x="12" y="26" font-weight="bold">{escape(title)}</text>']
    for row, (name, ratio) in enumerate(bars.items()):
        y, length = TOP + ROW * row, ratio * scale
        parts += [
            f'<text x="12" y="{y + 15}">{name}</text>',
            f'<text x="86" y="{y + 15}" fill="#666">{WORKLOADS[name]}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="20" fill="#2a6fb0"/>',
            f'<text x="{LABELS + length + 6:.0f}" y="{y + 15}">{ratio:.1f}×</text>',
        ]
    level = LABELS + scale
    parts += [
        f'<path d="M{level:.0f} {TOP - 6}V{bottom}" stroke="#222" stroke-dasharray="3"/>',
        f'<text x="{level:.0f}" y="{bottom + 14}" text-anchor="middle">best peer</text>',
    ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 26}" '
        'font-family="sans-serif" font-size="14" fill="#222">\n'
        '<rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([head, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("times", type=Path)
    parser.add_argument("chart", type=Path)
    args = parser.parse_args()
    times = json.loads(args.times.read_text())
    device = next(iter(times["harmonium"].values()))[0]["device"]
    title = f"Updates a second, over the fastest of PyTorch and JAX ({device})"
    args.chart.write_text(draw(ratios(times), title), encoding="utf-8")


if __name__ == "__main__":
    main()
