"""The benchmark's tables."""

from dataclasses import dataclass

HOSTS = ["C", "Python", "R", "Julia"]
TITLES = ["Work", "Peer", "Its figure", *HOSTS]


@dataclass
class Comparison:
    work: str
    peer: str
    ours: dict[str, float]  # nanoseconds or bytes, for each host that does the work
    theirs: float | dict[str, float]  # a dict where each host has a peer of its own
    is_time: bool = True

    def show(self, figure: float) -> str:
        units = [(1e6, "ms"), (1e3, "µs"), (1, "ns")] if self.is_time else [(1e6, "MB")]
        size, unit = next((pair for pair in units if figure >= 10 * pair[0]), units[-1])
        return f"{figure / size:.0f} {unit}"

    def cells(self) -> list[str]:
        theirs = self.theirs
        peers = theirs if isinstance(theirs, dict) else dict.fromkeys(self.ours, theirs)
        least, most = self.show(min(peers.values())), self.show(max(peers.values()))
        ratios = [f"{peers[host] / self.ours[host]:.2f}" if host in peers else "" for host in HOSTS]
        return [self.work, self.peer, least if least == most else f"{least} to {most}", *ratios]


def table(titles: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, ["---"] * len(titles), *rows])
