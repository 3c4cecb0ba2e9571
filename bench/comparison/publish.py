"""Turns the runs that measure.py left into the marked part of performance.md, and two plots.

    publish.py FOLDER DOCS

A hypervisor may move two cores between sharing a cache and not, which changes a figure severalfold.
So a row compares only results that met the same distance, where every library has one.
"""
import json
import math
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median, quantiles
from typing import Any

Json = dict[str, Any]

BEGIN = "<!-- bench/compare rewrites from here -->"
END = "<!-- to here -->"
RATIO_CAP = 10
TITLES = {"host": "Two ranks on one host", "tcp": "Two ranks over TCP on loopback",
          "crowd": "Four ranks to a core"}
SHORT_TITLES = {"host": "", "tcp": "TCP ", "crowd": "crowded "}


@dataclass
class Row:
    group: str
    model: Json
    distance: str  # near, far, mixed, or empty where there is only one
    medians: dict[str, float]

    def is_time(self) -> bool:
        return bool(self.model["unit"] == "us")

    def best_peer(self) -> str:
        peers = [label for label in self.medians if label != "Dunlin"]
        return (min if self.is_time() else max)(peers, key=self.medians.__getitem__)

    def ratio(self) -> float | None:
        if self.model["unit"].startswith("%"):
            return None
        own, other = self.medians["Dunlin"], self.medians[self.best_peer()]
        return other / own if self.is_time() else own / other


def size_text(count: int) -> str:
    shift = next(shift for shift in (20, 10, 0) if count % (1 << shift) == 0)
    return f"{count >> shift} {('B', 'KiB', 'MiB')[shift // 10]}"


def name_of(result: Json) -> str:
    if "grid" in result:
        return f"{result['test']}, {result['grid']} x {result['grid']}"
    return str(result["test"]) + (f", {size_text(result['bytes'])}" if result["bytes"] else "")


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 or not value else f"{value:#.3g}"


def unit_of(result: Json) -> str:
    return str(result["unit"]).replace("us", "µs")


def find_boundary(runs: list[Json]) -> float | None:
    """The distance between near and far, if the runs met both."""
    seen = [r["distance_after"] for run in runs for r in run["results"] if "distance_after" in r]
    if len(seen) < 2:
        return None
    low, *_, high = quantiles(seen, n=50, method="inclusive")
    return math.sqrt(low * high) if high > 2 * low else None


def distance_of(result: Json, boundary: float | None) -> str:
    if not boundary:
        return ""
    before, after = (result.get(f"distance_{when}", math.nan) for when in ("before", "after"))
    if before < boundary and after < boundary:
        return "near"
    return "far" if before >= boundary and after >= boundary else "mixed"


def make_row(group: str, results: dict[str, list[Json]], boundary: float | None) -> Row:
    def values(distance: str | None) -> dict[str, list[float]]:
        return {label: [r["median"] for r in own if distance in (None, distance_of(r, boundary))]
                for label, own in results.items()}

    def fewest(distance: str) -> int:
        return min(map(len, values(distance).values()))

    distance = max(("", "near", "far"), key=fewest)
    chosen = values(distance if fewest(distance) else None)
    return Row(group, results["Dunlin"][0], distance if fewest(distance) else "mixed",
               {label: median(own) for label, own in chosen.items()})


def make_rows(group: str, runs: list[Json], boundary: float | None) -> list[Row]:
    """A result counts only if the counters saw its bytes take the way that the group is about."""
    found: dict[str, dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for result in run["results"]:
            way = "lo" if group == "tcp" else "memory"
            if result["confirmed"] and result["path"].split()[-1] == way:
                found[name_of(result)][run["label"]].append(result)
    return [make_row(group, results, None if group == "crowd" else boundary)
            for results in found.values() if "Dunlin" in results and len(results) > 1]


def ratios_of(rows: list[Row]) -> list[float]:
    return [ratio for row in rows if (ratio := row.ratio())]


def mean_of(rows: list[Row]) -> float:
    return geometric_mean(min(ratio, RATIO_CAP) for ratio in ratios_of(rows))


def table(headings: str, alignment: str, lines: list[list[str]]) -> str:
    rule = "|" + "".join("--:|" if side == "r" else "---|" for side in alignment)
    return "\n".join([headings, rule, *("| " + " | ".join(line) + " |" for line in lines)])


def group_table(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        ratio, peer = row.ratio(), row.best_peer()
        shown = "" if not ratio else f"{ratio:.2f}" if ratio >= 0.995 else f"**{ratio:.2f}**"
        lines.append([name_of(row.model) + (f" ({row.distance})" if row.distance else ""),
                      unit_of(row.model), figure(row.medians["Dunlin"]), figure(row.medians[peer]),
                      peer, shown])
    return table("| Test | Unit | Dunlin | Best peer | Which | Ratio |", "llrrlr", lines)


def osu_table(pairs: list[Json]) -> str:
    cases: dict[tuple[str, str], list[Json]] = defaultdict(list)
    for pair in pairs:
        cases[pair["library"], name_of(pair)].append(pair)
    lines = []
    for (library, name), case in cases.items():
        ratios = sorted(pair["median"] / pair["theirs"] for pair in case)
        quarter = len(ratios) // 4
        lines.append([library, name, f"`{case[0]['program']}`", unit_of(case[0]),
                      figure(median(pair["median"] for pair in case)),
                      figure(median(pair["theirs"] for pair in case)), f"{median(ratios):.2f}",
                      f"{ratios[quarter]:.2f} to {ratios[-1 - quarter]:.2f}"])
    return table("| Library | Test | Program | Unit | Ours | OSU's | Ratio | Quartiles |",
                 "llllrrrr", lines)


def paragraph(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 120, break_on_hyphens=False)


def introduction(runs: list[Json], rows: list[Row], boundary: float | None) -> list[str]:
    host, ratios = runs[0]["hosts"][0], ratios_of(rows)
    libraries = sorted({re.sub(r"\(R\) MPI Library", " MPI", run["library"]["name"])
                        .replace(" Version:", "").split(" for ")[0]
                        for run in runs if run["label"] != "Dunlin"})
    rounds = sum(run["label"] == "Dunlin" for run in runs)
    distances = f"""Cores are *near* while a cache line passes between them in under
        {boundary:.0f} ns, and else *far*. A row compares like with like, unless it
        says *mixed*.""" if boundary else ""
    return [
        paragraph(f"""Over {len(ratios)} tests of `dunlin-bench`, Dunlin is {mean_of(rows):.2f}
            times as fast as whichever peer is best on each, as a geometric mean in which no ratio
            counts for more than {RATIO_CAP}. It is behind on
            {sum(ratio < 0.995 for ratio in ratios)}, shown in bold."""),
        "![Dunlin's speed relative to the best peer, for each test](performance.svg)",
        paragraph(f"""`bench/compare` measured this on {host['cores_online']} cores of
            {host['processor']}, against conda-forge's {', '.join(libraries)}. The peers have their
            best settings, which are in `bench/comparison/measure.py`; Dunlin has none but the link.
            A figure is the median of up to {rounds} rounds, in which the libraries took turns.
            [Measuring](measuring.md#tests) defines the tests. {distances}"""),
        "![Latency and bandwidth by size, for each library](performance_by_size.svg)"]


def draw(script: str, data: list[str], picture: Path) -> None:
    """The data goes in as a block, where gnuplot takes nothing for a command."""
    drawn = subprocess.run(["gnuplot", "--default-settings", "-", Path(__file__).with_name(script)],
                           input="\n".join(["$data << END", *data, "END\n"]), text=True,
                           stdout=subprocess.PIPE, check=True)
    picture.write_text(re.sub(r"(?m)^\s*\n|[ \t]+$", "", drawn.stdout))


def draw_plots(rows: list[Row], docs: Path) -> None:
    ranked = sorted((row for row in rows if row.ratio()), key=lambda row: row.ratio() or 0)
    draw("ratios.gnuplot",
         [f"{SHORT_TITLES[row.group]}{name_of(row.model)}\t{row.ratio()}" for row in ranked],
         docs / "performance.svg")
    swept = [row for row in rows if row.group == "host"]
    labels = list(swept[0].medians)
    draw("sizes.gnuplot",
         ["\t".join(["test", "bytes", *labels])] +
         ["\t".join([row.model["test"], str(row.model["bytes"]),
                     *(str(row.medians.get(label, "NaN")) for label in labels)]) for row in swept],
         docs / "performance_by_size.svg")


def main(folder: Path, docs: Path) -> None:
    page = docs / "performance.md"
    before, begin, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        sys.exit(f"compare: {page} lacks the line {END if begin else BEGIN}")
    runs = {group: [json.loads(file.read_bytes()) for file in sorted(folder.glob(f"{group}.*"))]
            for group in TITLES}
    boundary = find_boundary(runs["host"] + runs["tcp"])
    groups = {group: make_rows(group, runs[group], boundary) for group in TITLES}
    if empty := [group for group, rows in groups.items() if not rows]:
        sys.exit(f"compare: no peer has a result in the group {empty[0]}")
    rows = [row for group in groups.values() for row in group]
    parts = introduction(runs["host"], rows, boundary)
    for group, title in TITLES.items():
        parts += [f"### {title}: {mean_of(groups[group]):.2f} times", group_table(groups[group])]
    parts += ["### Agreement with the OSU programs",
              paragraph("""`dunlin-bench` and OSU's program ran in turn on the same library. The
                  ratio is ours over theirs, turn by turn; its quartiles show the noise."""),
              osu_table(json.loads((folder / "osu.json").read_bytes()))]
    draw_plots(rows, docs)
    page.write_text(before + "\n\n".join([BEGIN, *parts, END]) + after, encoding="utf-8")
    print(parts[0])


main(*map(Path, sys.argv[1:3]))
