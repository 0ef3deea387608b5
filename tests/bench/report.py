"""The benchmark's table and chart."""

from dataclasses import dataclass
from html import escape
from math import log2
from typing import ClassVar


@dataclass
class Comparison:
    TITLES: ClassVar = ["Work", "Peer", "torchffi", "The peer", "Ratio", "Target", ""]

    work: str
    peer: str
    ours: float  # nanoseconds, or bytes
    theirs: float
    target: float
    is_time: bool = True

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def show(self, figure: float) -> str:
        units = [(1e6, "ms"), (1e3, "µs"), (1, "ns")] if self.is_time else [(1e6, "MB")]
        size, unit = next((pair for pair in units if figure >= 10 * pair[0]), units[-1])
        return f"{figure / size:.0f} {unit}"

    def cells(self) -> list[str]:
        figures = [self.show(self.ours), self.show(self.theirs)]
        ratios = [f"{self.ratio:.2f}", f"{self.target:.2f}"]
        return [
            self.work,
            self.peer,
            *figures,
            *ratios,
            "met" if self.ratio >= self.target else "**missed**",
        ]


def table(titles: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, ["---"] * len(titles), *rows])


def chart(comparisons: list[Comparison]) -> str:
    """A bar for each ratio on a log scale, with a tick at its target."""

    def place(ratio: float) -> float:
        return 460 + 75 * log2(ratio)

    height = 16 * len(comparisons) + 30
    parts = [f'<rect width="820" height="{height}" fill="white"/>']
    for ratio in 0.5, 1, 2, 4, 8, 16:
        parts.append(f'<path d="M{place(ratio)} 18V{height}" stroke="#ddd"/>')
        parts.append(f'<text x="{place(ratio)}" y="12" text-anchor="middle">{ratio}×</text>')
    for row, each in enumerate(comparisons):
        y = 28 + 16 * row
        colour = "#2a7f62" if each.ratio >= each.target else "#c8553d"
        label = escape(f"{each.work} / {each.peer}".replace("`", ""))
        parts.append(f'<text x="4" y="{y + 4}">{label}</text>')
        bar = f"M{place(1)} {y}H{place(each.ratio):.0f}"
        parts.append(f'<path d="{bar}" stroke="{colour}" stroke-width="10"/>')
        parts.append(
            f'<path d="M{place(each.target):.0f} {y - 7}v14" stroke="black" stroke-width="2"/>'
        )
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="820" height="{height}"'
    return "\n".join([f'{opening} font-family="sans-serif" font-size="11">', *parts, "</svg>\n"])
