"""Whether the verdict is right on invented streams: harm, faulty inputs and ordinary life."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from river_cshift import CShiftDetector, Harm

from .harness import Bench, Cell

REFERENCE, CHANGE, ROWS = 2_500, 5_000, 11_000
FEATURES = ["income", "debt", "age", "sex"]
_STEP = 250  # rows between two deliveries of late labels

Rng = np.random.Generator


@dataclass
class Stream:
    """Rows with their `label` and `decision`, and the `delay` of each label if it comes late."""

    rows: pd.DataFrame
    labels_until: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    def watch(self, detector: CShiftDetector | None = None) -> CShiftDetector:
        detector, rows = detector or CShiftDetector("sex", **self.settings), self.rows
        labels, index = rows.label.astype("Int64"), np.arange(len(rows))
        if self.labels_until is not None:
            labels = labels.where(index < self.labels_until)
        if "delay" not in rows:
            detector.update_many(rows[FEATURES], labels, rows.decision)
        else:
            for first in range(0, len(rows), _STEP):
                part = rows[first : first + _STEP]
                detector.update_many(part[FEATURES], None, part.decision, id=part.index)
                due = index[(index + rows.delay) // _STEP == first // _STEP]
                detector.add_labels(due + rows.get("wrong_id", 0 * labels)[due], labels[due])
        detector.flush()
        return detector


def people(rng: Rng, n: int = ROWS, small: float = 0.0, name: str | None = "x") -> pd.DataFrame:
    """Applicants in two large groups and, for a share of them, a `small` one."""
    rows = pd.DataFrame(rng.normal(size=(n, 3)).round(3), columns=FEATURES[:3])
    sexes = np.array(["f", "m", name], object)
    return rows.assign(sex=rng.choice(sexes, n, p=[(1 - small) / 2] * 2 + [small]))


def decide(rows: pd.DataFrame, rng: Rng, cut: float = 0.35, noise: float = 0.8) -> pd.DataFrame:
    """The one model, which is blind and never changes. It approves 40% at the usual `cut`."""
    score = rows.income.fillna(0) - rows.debt
    truth = score + rng.normal(0, noise, len(rows))
    return rows.assign(decision=(score > cut) * 1, label=(truth > cut) * 1)


def later(rows: pd.DataFrame, start: int = CHANGE, stop: float = np.inf) -> np.ndarray:
    return np.asarray((rows.index >= start) & (rows.index < stop))


def flip(rows: pd.DataFrame, where: Any) -> pd.DataFrame:
    return rows.assign(label=rows.label ^ where)


# Harm


def recall_collapses(rng: Rng) -> Stream:
    """Of 1.5% positives, four in five now come from rows that the model does not flag."""
    rows = decide(people(rng), rng, cut=3.1, noise=0.3)
    hidden = later(rows) & (rows.label == 1) & (rng.random(ROWS) < 0.8)
    rows.loc[hidden, FEATURES[:3]] = people(rng)[FEATURES[:3]]
    return Stream(rows.assign(decision=decide(rows, rng, cut=3.1).decision))


def precision_collapses(rng: Rng) -> Stream:
    """At 1.5% positives, another 3% of the rows come to look like them."""
    rows = decide(people(rng), rng, cut=3.1, noise=0.3)
    rows.loc[later(rows) & (rng.random(ROWS) < 0.03), "income"] = rows.debt + 3.5
    return Stream(rows.assign(decision=decide(rows, rng, cut=3.1).decision))


def downgraded(rng: Rng) -> Stream:
    """Among three classes, half of a group's middle offers become the lowest."""
    rows = people(rng)
    middle = (rows.income - rows.debt).between(-0.7, 0.35)
    rows.loc[later(rows) & middle & (rows.sex == "f") & (rng.random(ROWS) < 0.5), "debt"] += 1.1
    rows = decide(rows, rng)
    grade = rows.decision + 2 * (rows.income - rows.debt < -0.7)
    return Stream(rows.assign(decision=grade, label=grade), REFERENCE)


def _all_incomes_move(rng: Rng, by: float) -> Stream:
    rows = people(rng, CHANGE + 2_000)
    rows.loc[later(rows), "income"] += by
    return Stream(decide(rows, rng), REFERENCE)


def _small_group_loses(rng: Rng, income: float, rows: pd.DataFrame) -> Stream:
    rows.loc[later(rows) & ~rows.sex.isin(["f", "m"]), "income"] -= income
    return Stream(decide(rows, rng), REFERENCE)


def proxy(rng: Rng) -> Stream:
    """Among the oldest 12%, three rows in five get an income and a debt that follow sex."""
    rows = decide(people(rng), rng)
    hit = later(rows) & (rows.age > 1.175) & (rng.random(ROWS) < 0.6)
    for sex, decision in (("f", 0), ("m", 1)):
        donors, own = rows[rows.decision == decision], hit & (rows.sex == sex)
        drawn = donors.sample(own.sum(), replace=True, random_state=rng)
        rows.loc[own, FEATURES[:2]] = drawn[FEATURES[:2]].to_numpy()
    return Stream(decide(rows, rng), REFERENCE)


def under_the_limit(rng: Rng) -> Stream:
    """A group of 3% is approved at 0.6 of the others' rate from the first row."""
    rows = people(rng, 3 * ROWS, small=0.03)
    rows.loc[rows.sex == "x", "income"] -= 0.65
    return Stream(decide(rows, rng), REFERENCE, {"harm": Harm(min_ratio=0.8)})


def loans_turn_bad(rng: Rng) -> Stream:
    """Only approved rows get labels after the reference, and a seventh of good loans turn bad."""
    rows = approved_only(rng).rows
    return Stream(rows.assign(label=rows.label * ~(later(rows) & (rng.random(ROWS) < 0.15))))


def harm_behind_slow_labels(rng: Rng) -> Stream:
    """Bad outcomes come ten times sooner than good ones, and a region's labels flip."""
    rows = decide(people(rng), rng, cut=-0.5)
    return _bad_news_first(flip(rows, later(rows) & (rows.age > 1)), rng)


def everything_flips(rng: Rng) -> Stream:
    rows = decide(people(rng), rng)
    return Stream(flip(rows, later(rows)))


def lasting(rng: Rng) -> Stream:
    """One region stays broken, while three others break and mend."""
    rows = decide(people(rng, 16_000), rng)
    hit = later(rows) & (rows.age > 1.5)
    for k in range(3):
        hit |= later(rows, 6_500 + 1_500 * k, 12_000) & (rows.age + 1 - 0.6 * k).between(0, 0.4)
    return Stream(flip(rows, hit))


def mild_and_lasting(rng: Rng) -> Stream:
    """Three labels in ten flip in a sixth of the rows, for good."""
    rows = decide(people(rng, 2 * ROWS), rng)
    return Stream(flip(rows, later(rows) & (rows.age > 1) & (rng.random(len(rows)) < 0.3)))


def just_after_an_alarm(rng: Rng) -> Stream:
    """A region breaks and later mends. A group's incomes fall 300 rows after it broke."""
    rows = people(rng)
    rows.loc[later(rows, CHANGE + 300) & (rows.sex == "f"), "income"] -= 0.7
    return Stream(flip(decide(rows, rng), later(rows, CHANGE, 7_000) & (rows.age > 1)))


def mended(rng: Rng) -> Stream:
    rows = decide(people(rng, 12_000), rng)
    return Stream(flip(rows, later(rows, CHANGE, 7_000) & (rows.age > 1)))


# Faults


def _income_breaks(rng: Rng, change: Callable[[pd.Series], Any], share: float = 1.0) -> Stream:
    rows = people(rng, CHANGE + 500)
    rows.loc[later(rows) & (rng.random(len(rows)) < share), "income"] = change(rows.income)
    return Stream(decide(rows, rng))


def ids_do_not_match(rng: Rng) -> Stream:
    rows = decide(people(rng, 8_000), rng)
    return Stream(rows.assign(delay=0, wrong_id=later(rows) * ROWS))


# Ordinary life


def _repeated(rng: Rng, times: np.ndarray, spread: int, digits: int = 3) -> Stream:
    """Each row comes so many `times`, within about `spread` rows, with no id."""
    index = np.repeat(np.arange(ROWS), times)
    index = index[np.argsort(index + rng.exponential(spread, len(index)))][:ROWS]
    return Stream(decide(people(rng).round(digits), rng).iloc[index].reset_index(drop=True))


def _rhythm(rng: Rng, period: int, hard: float, reference: int) -> Stream:
    """In the `hard` share of each period, accuracy is about nine points lower."""
    rows = decide(people(rng, reference + ROWS), rng)
    phase = (rows.index + rng.integers(period)) % period
    hit = (phase < hard * period) & (rng.random(len(rows)) < 0.15)
    return Stream(flip(rows, hit), settings={"warm_up": reference})


def _bad_news_first(rows: pd.DataFrame, rng: Rng) -> Stream:
    return Stream(rows.assign(delay=rng.exponential(np.where(rows.label, 1_000, 100)).astype(int)))


def bad_news_first_after_the_reference(rng: Rng) -> Stream:
    rows = _bad_news_first(decide(people(rng), rng, cut=-0.5), rng).rows
    return Stream(rows.assign(delay=rows.delay * later(rows, REFERENCE)))


def approved_only(rng: Rng) -> Stream:
    rows = decide(people(rng), rng, cut=0.9)
    return Stream(rows.assign(label=rows.label.where(~later(rows, REFERENCE) | rows.decision)))


def mix_changes(rng: Rng) -> Stream:
    """Applicants get older and richer, and more of them are women."""
    rows = people(rng)
    rows.loc[later(rows), ["age", "income"]] += [1.0, 0.7]
    rows.loc[later(rows) & (rng.random(ROWS) < 0.3), "sex"] = "f"
    return Stream(decide(rows, rng))


Scenarios = dict[str, Callable[[Rng], Stream]]
SEVERAL_CHANGES: Scenarios = {
    "one harm outlasts three others": lasting,
    "harm begins just after an alarm": just_after_an_alarm,
}
HARMS: Scenarios = {
    "a rare class's recall collapses": recall_collapses,
    "a rare class's precision collapses": precision_collapses,
    "a group is downgraded among three classes": downgraded,
    "nearly everyone is refused": lambda rng: _all_incomes_move(rng, -2.3),
    "nearly everyone is approved": lambda rng: _all_incomes_move(rng, 2.8),
    "a group of 4% has its approvals halved": lambda rng: _small_group_loses(
        rng, 0.84, people(rng, 2 * ROWS, 0.04)
    ),
    "the unknown group is refused": lambda rng: _small_group_loses(
        rng, 4, people(rng, ROWS, 0.05, None)
    ),
    "features follow the group in a region": proxy,
    "a group of 3% stays under the limit": under_the_limit,
    "good loans turn bad, with labels for the approved": loans_turn_bad,
    "a region breaks, and good outcomes come late": harm_behind_slow_labels,
    "every label flips": everything_flips,
    "mild harm lasts": mild_and_lasting,
    **SEVERAL_CHANGES,
}
MENDED: Scenarios = {"a region breaks and mends": mended}
FAULTS: Scenarios = {
    "an input is stuck": lambda rng: _income_breaks(rng, lambda income: 0.0),
    "an input is missing in half the rows": lambda rng: _income_breaks(rng, lambda _: np.nan, 0.5),
    "an input is out of range": lambda rng: _income_breaks(rng, lambda income: 100 * income),
    "labels stop": lambda rng: Stream(decide(people(rng, 8_000), rng), CHANGE),
    "labels find no decision": ids_do_not_match,
}
QUIET: Scenarios = {
    "nothing changes": lambda rng: Stream(decide(people(rng, small=0.04), rng)),
    "rows come twice on average": lambda rng: _repeated(rng, rng.geometric(0.5, ROWS), 20),
    "rows come twice, and many are equal by chance": lambda rng: _repeated(
        rng, rng.geometric(0.5, ROWS), 20, digits=0
    ),
    "a few rows are retried 40 times": lambda rng: _repeated(
        rng, np.where(rng.random(ROWS) < 0.01, 40, 1), 5
    ),
    "nights are harder": lambda rng: _rhythm(rng, 1_000, 0.35, 5_000),
    "weekends are harder": lambda rng: _rhythm(rng, 3_500, 2 / 7, 7_000),
    "bad outcomes come ten times sooner": lambda rng: _bad_news_first(
        decide(people(rng), rng, cut=-0.5), rng
    ),
    "bad outcomes come sooner, after a labelled reference": bad_news_first_after_the_reference,
    "only approved rows get labels": approved_only,
    "the mix changes": mix_changes,
}
SCENARIOS = HARMS | MENDED | FAULTS | QUIET


def stream(scenario: str, seed: int) -> Stream:
    return SCENARIOS[scenario](np.random.default_rng(seed))


def measure(scenario: str, seed: int) -> dict[str, Any]:
    report = stream(scenario, seed).watch().report
    # A broken limit is there from the first row, so no alarm for it is early.
    start = 0 if report.limits else CHANGE
    true = [alarm.row for alarm in report.alarms if alarm.row > start and scenario not in QUIET]
    return {
        "verdict": report.verdict,
        "alarms": report.n_alarms,
        "false": report.n_alarms > len(true),
        "delay": true[0] - start if true else np.inf,
    }


def _line(scenario: str, runs: pd.DataFrame) -> dict[str, str]:
    def share(which: pd.Series) -> str:
        return f"{which.sum()} of {len(which)}"

    if scenario in QUIET:
        warned = share(runs.verdict == "warning")
        return {"Stream": scenario, "False alarm": share(runs.false), "Ends in a warning": warned}
    if scenario in FAULTS:
        found = runs.verdict.isin(["warning", "harm"])
        return {"Fault": scenario, "Found": share(found), "False alarm": share(runs.false)}
    delay = runs.delay.median()
    return {
        "Harm": scenario,
        "Found": share(np.isfinite(runs.delay)),
        "Median delay": f"{delay:,.0f}" if np.isfinite(delay) else "never",
        "Open at the end": share(runs.verdict == "harm"),
        "More than one alarm": share(runs.alarms > 1),
        "False alarm": share(runs.false),
    }


def main(bench: Bench) -> None:
    cells = [Cell(measure, scenario=name, seed=s) for name in SCENARIOS for s in bench.seeds(20)]
    runs = bench.run("verdicts", cells).groupby("scenario")
    for table, names in (("harms", HARMS | MENDED), ("faults", FAULTS), ("quiet", QUIET)):
        lines = [_line(name, runs.get_group(name)) for name in names]
        bench.table(f"verdicts-{table}", pd.DataFrame(lines))


if __name__ == "__main__":
    main(Bench.from_command_line(__doc__))
