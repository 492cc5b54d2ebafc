"""Small seeded streams and models that the tests of the streaming classes share."""

import random

from river import base, linear_model, preprocessing


def logistic():
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()


def applicants(n, seed=0, groups="FM", tilt=0.0):
    """Rows whose label follows `a` + `b` with noise. With `tilt`, `b` is higher in one group."""
    rng = random.Random(seed)
    for _ in range(n):
        group = rng.choice(groups)
        x = {name: rng.gauss(0, 1) for name in "abcd"} | {"g": group}
        x["b"] += tilt * (0.5 if group == groups[0] else -0.5)
        yield x, x["a"] + x["b"] + rng.gauss(0, 0.6) > 0


def rule(x):
    return x["a"] + x["b"] > 0


def corner(x):
    """About 7% of the rows."""
    return x["c"] > 0.6 and x["d"] > 0.6


def flipped(rows, start, stop=None, where=corner):
    for i, (x, y) in enumerate(rows):
        yield x, y != (start <= i and (stop is None or i < stop) and where(x))


def watch(detector, rows, decide=rule, labelled=True):
    """Feed a detector, and return the row and report of each alarm."""
    alarms = []
    for i, (x, y) in enumerate(rows, 1):
        detector.update(x, y if labelled else None, decide(x))
        if detector.drift_detected:
            alarms.append((i, detector.report))
    return alarms


def run(model, rows):
    """Test, then train. Returns the decisions."""
    decisions = []
    for x, y in rows:
        ask = True
        if hasattr(model, "query_one"):
            decision, ask = model.query_one(x)
        else:
            decision = model.predict_one(x)
        decisions.append(decision)
        if ask:
            model.learn_one(x, y)
    return decisions


def accuracy(rows, decisions, start=0, where=lambda x: True):
    pairs = list(zip(rows, decisions, strict=True))[start:]
    hits = [y == decision for (x, y), decision in pairs if where(x)]
    return sum(hits) / len(hits)


def gap(rows, decisions, start=0, where=lambda y: True):
    by_group = {}
    for (x, y), decision in list(zip(rows, decisions, strict=True))[start:]:
        if where(y):
            by_group.setdefault(x["g"], []).append(bool(decision))
    rates = [sum(d) / len(d) for d in by_group.values()]
    return max(rates) - min(rates)


class Spy(base.Classifier):
    """Decides by a fixed rule, and notes what it is taught. It raises on the calls in `fail_at`."""

    def __init__(self, fail_at=None):
        self.fail_at = fail_at
        self.taught = []
        self.calls = 0

    def learn_one(self, x, y, w=1.0):
        self.calls += 1
        if self.calls in (self.fail_at or ()):
            raise RuntimeError("out of order")
        self.taught.append((x, y, w))

    def predict_proba_one(self, x):
        p = 1 / (1 + 20 ** -max(min(x.get("a", 0) + x.get("b", 0), 9), -9))
        return {False: 1 - p, True: p}
