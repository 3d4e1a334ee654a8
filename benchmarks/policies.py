"""True gains as served, beside the paper's recipe and d3rlpy, on the judge's worlds."""

import json
import sys
from pathlib import Path

from benchmarks import common
from benchmarks.worlds import JUDGE

RUNS = {"icu-sepsis": (18_377, 5, 5), "ward": (36_570, 5, 1)}
"""The stays, the seeds for the default preset, and those for the peers."""
FIRST_SEED = 500


def judge(*arguments: object) -> str:
    command = [sys.executable, JUDGE / "judge.py", *arguments]
    return common.measure(command, {"TITRA_API_KEY": common.KEY}).output


def titra(world: str, data: Path, preset: str, seed: int) -> list[object]:
    registry = data.parent / preset / "registry"
    options = "--registry", registry, "--preset", preset, "--json"
    usage = common.measure(common.titra("train", data / "task.toml", data, *options))
    model = json.loads(usage.output)
    with common.served(registry) as (url, _):
        true = json.loads(judge("truth", world, url, "--seed", seed, "--candidates"))
    estimate = "{estimate:.2f} ({low:.2f} to {high:.2f})".format(**model["gain"])
    return [*_figures(true), model["verdict"], estimate, f"{usage.wall:.0f}"]


def d3rlpy(world: str, stays: int, algorithm: str, seed: int) -> list[object]:
    python, script = common.peer_python("d3rlpy", common.D3RLPY), "d3rlpy_policy.py"
    command = [python, common.PEERS / script, world, stays, seed, algorithm]
    usage = common.measure(command, {"PYTHONPATH": str(JUDGE)})
    return [*_figures(json.loads(usage.output.splitlines()[-1])), "", "", f"{usage.wall:.0f}"]


def _figures(true: dict[str, float]) -> list[str]:
    return [f"{true['gain']:.2f} ± {true['standard_error']:.2f}", f"{true['alert_share']:.0%}"]


def rows(quick: bool):
    for world, (stays, seeds, peer_seeds) in RUNS.items():
        for number in range(1 if quick else seeds):
            data, seed = common.scratch("policies") / "data", FIRST_SEED + number
            judge("cohort", world, data, "--stays", stays, "--seed", seed)
            yield [world, seed, "default", *titra(world, data, "default", seed)]
            if number < peer_seeds and not quick:
                yield [world, seed, "paper", *titra(world, data, "paper", seed)]
                for algorithm in ("BCQ", "CQL"):
                    yield [world, seed, algorithm, *d3rlpy(world, stays, algorithm, seed)]


def main() -> None:
    header = ["World", "Seed", "Learner", "True gain ± SE", "Alerts", "Verdict", "Estimate", "s"]
    common.table(header, rows(common.is_quick(__doc__)))


if __name__ == "__main__":
    main()
