"""Prints docs/speed.svg: each figure under "Targets" in docs/speed.md, as a share of its target."""

import math
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "speed.md"
WIDTH, TOP, ROW = 900, 56, 28
TARGET_X, PER_DOUBLING, LONGEST = 560, 56, 170
MET, MISSED = "#2a7ab0", "#c8552d"
STYLE = 'font-family="sans-serif" font-size="13" fill="#222"'


@dataclass
class Figure:
    work: str
    measured: str
    target: str

    def share(self) -> float:
        """Above 1 is better than the target, whether that is a floor or a ceiling."""
        ratio = number(self.measured) / number(self.target)
        return 1 / ratio if self.target.startswith("at most") else ratio


def number(text: str) -> float:
    return float(re.sub(r"[^\d.]", "", text))


def figures() -> list[Figure]:
    section = PAGE.read_text().split("## Targets\n")[1].split("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("| ")][1:]
    cells = ([cell.strip(" *").replace("`", "") for cell in row.split("|")] for row in rows)
    return [Figure(work, measured, target) for _, work, _, measured, target, _ in cells]


def text(x: float, y: float, content: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(content)}</text>'


def bar(figure: Figure, y: int) -> list[str]:
    length = min(PER_DOUBLING * math.log2(figure.share()), LONGEST)
    left, colour = TARGET_X + min(length, 0), MET if length >= 0 else MISSED
    width = max(abs(length), 2)
    verdict = f"{figure.measured} (target {figure.target})"
    return [
        text(16, y + 14, figure.work, "start"),
        f'<rect x="{left:.0f}" y="{y}" width="{width:.0f}" height="18" fill="{colour}"/>',
        text(TARGET_X + max(length, 0) + 8, y + 14, verdict, "start"),
    ]


def chart(all_figures: list[Figure]) -> str:
    height = TOP + ROW * len(all_figures) + 8
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" {STYLE}>',
        "<title>Measured speed against each target</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        text(16, 24, "Speed against each target, on a log scale", "start"),
    ]
    for doublings, label in ((-1, "half"), (0, "target"), (1, "2x"), (2, "4x"), (3, "8x or more")):
        x = TARGET_X + PER_DOUBLING * doublings
        bottom = height - 8 if doublings == 0 else TOP - 6
        lines.append(text(x, TOP - 18, label, "middle"))
        lines.append(f'<path d="M{x} {TOP - 12}V{bottom}" stroke="#666"/>')
    for row, figure in enumerate(all_figures):
        lines += bar(figure, TOP + ROW * row)
    return "\n".join([*lines, "</svg>"])


if __name__ == "__main__":
    print(chart(figures()))
