"""The monthly job: several files, outcomes by id, and a state that grows."""

import csv
import glob
import json
import pathlib
import re
import shlex
import shutil

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import river_cshift
from river_cshift import CShiftDetector, plot
from river_cshift.cli import audit as task
from river_cshift.cli import main
from tests.loans import INPUTS, loans

SIZE = 600
FLAGS = {"label": "repaid", "prediction": "approved", "score": "p", "sensitive": "sex"}
FLAGS |= {"id": "loan", "time": "date", "period": "month"}
ROWS = loans(4, harmed=[3, 4], size=SIZE)
REFERENCE = loans(1, size=1_000, seed=1).drop(columns=["loan", "date"])
DECISIONS, OUTCOMES = ROWS.drop(columns="repaid"), ROWS[["loan", "repaid"]]
MONTHS = [DECISIONS[k : k + SIZE] for k in range(0, len(ROWS), SIZE)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plot, "svg", lambda *args: b"<svg/>")  # drawing is slow, and tested apart


def audit(decisions, outcomes=None, reference=REFERENCE, **flags):
    return river_cshift.audit(decisions, reference=reference, outcomes=outcomes, **FLAGS | flags)


def figures(report):
    periods = report.to_dict()["periods"]
    return [{k: p[k] for k in p.keys() - {"verdict", "summary", "alarms"}} for p in periods]


@pytest.fixture(scope="module")
def whole():
    return audit(MONTHS, OUTCOMES)


def test_the_job_is_the_detector_on_the_joined_rows(whole):
    detector = CShiftDetector("sex", warm_up=len(REFERENCE), period="month")
    for rows in (REFERENCE, ROWS):
        time = rows.get("date")
        detector.update_many(rows[INPUTS], rows.repaid, rows.approved, score=rows.p, time=time)
    detector.flush()
    assert figures(whole) == figures(detector.report)
    verdicts = [period.verdict for period in whole.periods]
    assert (verdicts[0], *verdicts[2:]) == ("no harm found", "harm", "harm")
    assert "2026-02-20" < whole.alarms[0].since < "2026-03-15"


def test_monthly_calls_equal_one_call_whatever_the_order_of_outcomes(whole, monkeypatch):
    monkeypatch.setattr(CShiftDetector.__init__, "__defaults__", few_waiting())
    shuffled = OUTCOMES.sample(frac=1, random_state=0)
    report = audit(MONTHS[0], state="s")
    assert (report.periods[0].verdict, report.labels["waiting"]) == ("not enough data", SIZE)
    report = audit(MONTHS[:2], shuffled[:900], state="s")
    assert report.labels["unmatched"] == (shuffled[:900].index >= 2 * SIZE).sum()
    audit(DECISIONS[SIZE // 2 :], shuffled[:1_200], reference=None, state="s")
    for _ in range(2):
        report = audit(MONTHS[3], shuffled, state="s")
        assert figures(report) == figures(whole)
        assert (report.rows, report.verdict) == (whole.rows, "harm")
        assert (report.labels["unmatched"], report.labels["waiting"]) == (0, 0)
        assert report.labels["repeated"] == 900 + 1_200
    assert not any(b"L0-0000" in file.read_bytes() for file in pathlib.Path("s").iterdir())


def few_waiting():
    return tuple(10 if d == 50_000 else d for d in CShiftDetector.__init__.__defaults__)


def test_ids_that_are_joined_in_parts_give_the_same_figures(whole, monkeypatch):
    monkeypatch.setattr("river_cshift.cli.ledger._IDS_AT_ONCE", 700)
    twice = pd.concat([OUTCOMES, OUTCOMES[:500]])
    assert figures(audit([*MONTHS, MONTHS[1][:200]], twice)) == figures(whole)


def test_without_a_reference_file_the_first_call_may_be_shorter_than_warm_up():
    rows = loans(3, size=1_000)
    audit(rows[:1_000].drop(columns="repaid"), reference=None, state="s")
    report = audit(rows.drop(columns="repaid"), rows[["loan", "repaid"]], None, state="s")
    assert figures(report) == figures(audit(rows, reference=None))
    assert [period.reference_rows for period in report.periods] == [1_000, 1_000, 500]


def test_what_does_not_join_is_counted_and_no_id_is_shown(whole):
    strays = pd.DataFrame({"loan": ["Z1", "Z2", "Z3", None], "repaid": [True, True, None, None]})
    contrary = OUTCOMES[:7].assign(repaid=~OUTCOMES.repaid)
    reused = MONTHS[0][:20].assign(income=DECISIONS.income + (DECISIONS.index < 3))
    report = audit([*MONTHS, reused], [OUTCOMES, strays, contrary], out="out")
    assert figures(report) == figures(whole)
    assert (report.labels["unmatched"], report.labels["disagreeing"]) == (2, 7)
    for words in ("no decision so far: 2.", "disagree: 7.", "decisions: 3.", "count once: 17."):
        assert words in " ".join(report.notes)
        assert words in pathlib.Path("out/report.html").read_text("utf-8")
    assert not any(b"L0-0" in file.read_bytes() for file in pathlib.Path("out").iterdir())


def test_files_may_differ_in_type_spelling_and_order_of_columns(whole):
    first, second = (DECISIONS.assign(loan=ROWS.index)[k::2] for k in (0, 1))
    second = second.assign(sex=second.sex.str.lower(), loan=second.loan * 1.0)
    second.iloc[:, ::-1].rename(columns=str.upper).to_csv("second.csv", sep=";", index=False)
    pathlib.Path("empty.csv").write_text("loan,repaid\n")
    labels = pa.table({"loan": ROWS.index.astype(str), "repaid": ROWS.repaid * 1})
    # A validation set's ids are often its row numbers.
    reference = REFERENCE.assign(loan=REFERENCE.index, fold=REFERENCE.index % 3)
    report = audit([pl.from_pandas(first), "second.csv"], ["empty.csv", labels], reference)
    assert figures(report) == figures(whole)


@pytest.mark.parametrize(
    ("decisions", "flags", "message"),
    [
        (MONTHS[1], {"period": "week", "seed": 1}, "other settings: --period, --seed"),
        (MONTHS[1], {"reference": REFERENCE[1:]}, "other settings: --reference"),
        (MONTHS[1], {"id": None, "reference": None}, "other settings: --id"),
        ([MONTHS[1], MONTHS[2].drop(columns="age")], {}, "decisions-2.parquet: .*no column 'age'"),
        (MONTHS[1].assign(loan=MONTHS[0].loan.to_numpy()), {}, "id of a different decision"),
        (MONTHS[1].assign(loan=DECISIONS.loan[:-1_205]), {}, "5 rows of .* have no 'loan'"),
        (MONTHS[1], {"outcomes": OUTCOMES.assign(repaid="late")}, "--favourable"),
    ],
)
def test_a_refused_call_leaves_the_state_as_it_was(decisions, flags, message, begun):
    shutil.copytree(begun[0], "s")
    with pytest.raises(ValueError, match=message):
        audit(decisions, state="s", **flags)
    assert audit(MONTHS[0], state="s").to_dict() == begun[1].to_dict()


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    return state, audit(MONTHS[0], state=state)


@pytest.mark.parametrize(
    ("flags", "error", "message"),
    [
        ({"outcomes": OUTCOMES, "id": None}, ValueError, "--outcomes needs --id"),
        ({"time": None}, ValueError, "--period needs --time"),
        ({"time": "age"}, ValueError, "--period needs dates"),
        ({"warm_up": 5}, ValueError, "both set the reference"),
        ({"false_alarm_rate": 2}, ValueError, "false_alarm_rate must be"),
        ({"sensitive": None, "min_ratio": 0.8}, ValueError, "need --sensitive"),
        ({"ignore": "twon"}, ValueError, "Did you mean 'town'"),
        ({"period": "year"}, ValueError, "period must be one of"),
        ({"sensitve": "sex"}, TypeError, "sensitve"),
        ({"outcomes": {"loan": []}}, TypeError, "a path or a data frame"),
    ],
)
def test_a_bad_first_call_fixes_nothing(flags, error, message):
    with pytest.raises(error, match=message):
        audit(MONTHS[0], state="s", **flags)
    assert not glob.glob("s/*")


def test_a_call_that_dies_after_the_join_is_finished_by_the_next(whole, begun, monkeypatch):
    def feed(self, batch, feed=task.Audit.feed):
        feed(self, batch)
        if self.model.n_rows == whole.rows:
            raise MemoryError

    shutil.copytree(begun[0], "s")
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(task.Audit, "feed", feed)
        audit(MONTHS, OUTCOMES, state="s")
    assert figures(audit(MONTHS[0], state="s")) == figures(whole)


@pytest.mark.parametrize("form", ["typed", "iso", "%d/%m/%Y %H:%M:%S%z"])
def test_periods_and_since_are_in_the_files_own_zone(form):
    local = ROWS.date.dt.tz_localize("UTC").dt.tz_convert("America/St_Johns")
    written = {"typed": local, "iso": local.map(pd.Timestamp.isoformat)}
    rows = ROWS.assign(date=written[form] if form in written else local.dt.strftime(form))
    pattern = None if form in written else form
    report = audit(rows, reference=None, id=None, warm_up=900, time_format=pattern)
    assert {p.name: p.rows for p in report.periods} == dict(
        local.dt.strftime("%Y-%m").value_counts()
    )
    assert re.search("-0[23]:30$", report.alarms[0].since)
    assert pd.Timestamp(report.alarms[0].since) in set(local)


def test_a_risk_score_is_turned_round_and_sensitive_is_optional(whole):
    rows, reference = (r.assign(p=1 - r.p) for r in (ROWS, REFERENCE))
    report = audit(
        rows, None, reference, sensitive=None, prediction="p", favourable_below=0.5, favourable=True
    )
    assert report.periods[0].auc.value == pytest.approx(whole.periods[0].auc.value, abs=1e-3)
    assert (report.periods[0].verdict, report.periods[0].groups) == ("no harm found", ())
    assert (report.favourable, report.favourable_decision) == ("true", "below 0.5")
    assert "no sensitive attribute" in " ".join(report.notes)
    assert not glob.glob("*")


def test_each_tenant_has_its_own_join():
    flags = {"by": "town", "jobs": 1, "state": "s"}
    audit(MONTHS[:2], **flags)
    for town, report in audit(MONTHS, OUTCOMES, **flags).items():
        rows = ROWS[ROWS.town == town]
        right = (rows.approved == rows.repaid).groupby(rows.date.dt.month).mean()
        assert [p.accuracy.value for p in report.periods] == pytest.approx(list(right))
        assert report.warm_up == (REFERENCE.town == town).sum()


def test_text_in_the_tables_stays_text():
    names = {"sex": "=1+1", "town": "@town"}
    rows = ROWS.assign(sex=ROWS.sex.map({"F": "007", "M": 'é,"\n=2'})).rename(columns=names)
    report = audit(rows, reference=None, warm_up=SIZE, sensitive="=1+1", out="out")
    tables = {}
    for name in ("periods", "groups", "inputs", "alarms"):
        with open(f"out/report-{name}.csv", encoding="utf-8-sig", newline="") as file:
            tables[name] = list(csv.DictReader(file))
    assert {row["group"] for row in tables["groups"]} == {"'=1+1 = 007", "'=1+1 = é,\" =2"}
    assert "'@town" in {row["input"] for row in tables["inputs"]}
    assert float(tables["periods"][-1]["calibration"]) == report.periods[-1].calibration.value < 0
    assert tables["alarms"][0]["since"] == report.alarms[0].since


def test_the_how_to_runs(capsys):
    def run(line):
        words = [name for word in shlex.split(line) for name in sorted(glob.glob(word)) or [word]]
        with pytest.raises(SystemExit) as stop:
            main(words)
        return stop.value.code, json.loads(pathlib.Path("cshift-report/report.json").read_text())

    def save(rows, name):
        rows.rename(columns={"p": "p_repay"}).to_csv(name, index=False)

    page = (pathlib.Path(__file__).parents[1] / "docs/how-to/monthly-job.md").read_text("utf-8")
    monthly, accept = re.findall(r"(?m)^river-cshift (.*)", page.replace("\\\n", " "))
    save(REFERENCE, "validation.csv")
    codes = []
    for k, month in enumerate(MONTHS):
        save(month, f"2026-0{k + 1}.csv")
        save(OUTCOMES[: k * SIZE], "outcomes.csv")
        code, report = run(monthly)
        codes.append(code)
        assert [period["labels"] for period in report["periods"]] == [SIZE] * k + [0]
    assert (codes, report["verdict"]) == ([0, 0, 0, 1], "harm")
    code, report = run(accept)
    assert (code, report["events"][-1]["kind"]) == (0, "accept")
    assert (report["periods"][2]["verdict"], report["verdict"] != "harm") == ("harm", True)
    capsys.readouterr()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "2026-03 harm" in capsys.readouterr().out
