import dataclasses
import json
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from river_cshift import CShiftDetector, Harm, ops, plot
from river_cshift.cli import audit, job, main
from river_cshift.cli.options import AuditOptions
from river_cshift.datasets import Lending
from tests.fixtures.make import approve

COLUMNS = "--label repaid --sensitive sex"
AUDIT = f"audit log.csv {COLUMNS} --prediction approved"
RUN = f"run log.csv {COLUMNS} --ignore approved"
DOCS = pathlib.Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def log():
    """Decisions that go wrong in one region after row 2,000."""
    rows = pd.DataFrame({**x, "repaid": y} for x, y in Lending(2_000, 2_000))
    return rows.assign(approved=approve(rows))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line on a frame, and returns the exit code and all that was printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plot, "svg", lambda *args: b"<svg/>")  # drawing is slow, and tested apart

    def cli(line, frame=None):
        if frame is not None:
            frame.to_csv("log.csv", index=False)
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        return stop.value.code, " ".join("".join(capsys.readouterr()).split())

    return cli


def result(name="report.json", folder="cshift-report"):
    text = pathlib.Path(folder, name).read_text(encoding="utf-8")
    return json.loads(text) if name.endswith(".json") else text


def test_an_audit_is_the_detector_on_the_same_rows(cli, log):
    code, text = cli(f"{AUDIT} --warm-up 1500 --out out", log)
    detector = CShiftDetector("sex", warm_up=1_500, harm=Harm(horizon=len(log)), seed=0)
    for x in log.to_dict("records"):
        y, y_pred = x.pop("repaid"), x.pop("approved")
        detector.update(x, y, y_pred)
    detector.flush()
    assert code == 1
    assert result(folder="out") == detector.report.to_dict()
    assert detector.report.summary in text
    assert tuple(ops.read_events("out/events.jsonl")) == detector.events
    assert "<bdi>log.csv</bdi> · 4,000 rows" in result("report.html", "out")

    assert cli(f"{AUDIT} --out out", log[:2_000])[0] == 0
    assert result("events.jsonl", "out") == ""


@pytest.mark.parametrize(
    "cut", [lambda log: log[:150], lambda log: log[:2_000].assign(sex="female")]
)
def test_what_cannot_be_judged_does_not_pass(cut, cli, log):
    code, text = cli(AUDIT, cut(log))
    assert (code, result()["verdict"]) == (2, "not enough data")
    assert "Not enough data" in text


def test_fairness_is_audited_without_labels(cli, log):
    refused = (log.index >= 2_000) & (log.sex == "female") & (log.income < 60_000)
    unlabelled = log.assign(approved=log.approved & ~refused, repaid=None)
    for line in (AUDIT, AUDIT.replace("--label repaid", "")):
        code, text = cli(line, unlabelled)
        assert code == 1
        assert "gap in selection rate" in text
        assert "Accuracy was not checked" in text


def test_an_old_gap_is_pointed_out_and_alarms_under_a_limit(cli, log):
    unfair = log[:2_000].assign(approved=log.approved & ((log.sex == "male") | (log.debt < 12_000)))
    code, text = cli(AUDIT, unfair)
    assert code == 0
    assert "--min-ratio 0.8" in text
    assert cli(f"{AUDIT} --min-ratio 0.8")[0] == cli(f"{AUDIT} --max-gap 0.1")[0] == 1


@pytest.mark.parametrize(
    ("flags", "advised"),
    [
        ("--criterion equal_opportunity", False),
        ("--criterion equal_opportunity --min-ratio 0.8", False),
        ("--max-gap 0.9", True),
    ],
)
def test_the_impact_ratio_is_printed_and_advice_fits_the_criterion(flags, advised, cli, log):
    unfair = log.assign(approved=log.approved & ((log.sex == "male") | (log.debt < 12_000)))
    text = cli(f"{AUDIT} {flags}", unfair[:2_000])[1]
    assert "sex = female gets favourable decisions at 0." in text
    assert ("--min-ratio 0.8" in text) == advised


@pytest.mark.parametrize(
    ("limit", "expected"), [("--min-ratio 0.8", 2), ("--max-gap 0.1", 2), ("--min-ratio 0.7", 0)]
)
def test_over_a_limit_without_an_alarm_does_not_pass(limit, expected, cli):
    approved = [1, 1, 1, 1, 1, 1, 0, 1, 0, 0] * 26  # 60% of women, and 80% of men
    rows = pd.DataFrame({"sex": ["F", "M"] * 130, "approved": approved, "repaid": approved})
    assert cli(f"{AUDIT} {limit}", rows)[0] == expected
    assert result()["verdict"] == ("warning" if expected else "no harm found")


@pytest.mark.parametrize("limit", ["--min-ratio 0.8", "--max-gap 0.09"])
def test_a_rate_exactly_at_the_limit_meets_it(limit, cli):
    approved = [int(k * 7 % 100 < rate) for k in range(1_000) for rate in (36, 45)]
    rows = pd.DataFrame({"sex": ["F", "M"] * 1_000, "approved": approved, "repaid": approved})
    code, text = cli(f"{AUDIT} {limit}", rows)
    assert (code, result()["verdict"]) == (0, "no harm found")
    assert "Lowest impact ratio: sex = F gets favourable decisions at 0.80" in text


def test_a_late_quote_and_another_separator_do_not_hide_harm(cli, log):
    notes = {1_900: "'til May", 3_900: "the Lees'", 3_950: 'said "no": twice'}
    log.assign(note=[notes.get(k, "none") for k in log.index]).to_csv("log.csv", sep=":")
    assert (cli(f"{AUDIT} --separator :")[0], result()["rows"]) == (1, 4_000)


@pytest.mark.parametrize("flags", ["", "--by contact --jobs 1"])
def test_nothing_written_names_a_person(flags, cli, log):
    contacts = [f"person{k % 2}@example.org" for k in log.index]
    rows = log.assign(contact=contacts, repaid=log.repaid ^ (log.index > 2_000) & (log.index % 2))
    code, text = cli(f"{AUDIT} {flags}", rows.astype({"repaid": bool}))
    assert code == 1
    assert ("contact = (withheld) 2" if flags else "Ignored as identifiers: 'contact'") in text
    for path in pathlib.Path("cshift-report").rglob("*"):
        text += str(path) + (path.read_text(encoding="utf-8") if path.is_file() else "")
    assert not re.search(r"person\d", text)


def test_reversed_predictions_are_pointed_out(cli, log):
    assert "disagree with the labels" in cli(AUDIT, log.assign(approved=~log.approved))[1]


def test_alarms_are_dated(cli, log):
    days = pd.date_range("2020-01-01", periods=len(log))
    text = cli(f"{AUDIT} --time day", log.assign(day=days)[::-1])[1]
    row = result()["alarms"][0]["row"]
    assert row > 2_000
    assert f"row {row:,} is on {days[row - 1].date()}" in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (AUDIT.replace("sex", "sexx"), "Did you mean 'sex'?"),
        (f"{AUDIT} --false-alarm-rate 5", "false_alarm_rate must be"),
        (f"{AUDIT} --warm-up 0", "--warm-up"),
        (f"{AUDIT} --out log.csv/out", "log.csv"),
        (f"{AUDIT} --separator ab", "--separator"),
        (f"{AUDIT} --category housng", "Did you mean 'housing'?"),
        (f"{AUDIT} --jobs 2", "need --by"),
        (f"{AUDIT} --state cshift-report", "keep it apart"),
        (f"{AUDIT} --by income", "too many different values"),
        (f"{RUN} --budget 7", "budget must be"),
        ("run log.csv --sensitive sex", "needs --label"),
        ("audit log.csv", "Missing option"),
    ],
)
def test_bad_input_exits_2(line, message, cli, log):
    code, text = cli(line, log[:500])
    assert code == 2
    assert message in text
    assert "Traceback" not in text


@pytest.mark.parametrize(
    ("error", "expected"),
    [(ValueError, 3), (EOFError, 3), (MemoryError, 3), (OSError, 2), (KeyboardInterrupt, 130)],
)
def test_a_crash_is_no_verdict(error, expected, cli, log, monkeypatch):
    def feed(*args):
        raise error

    assert cli(AUDIT, log[:1_000])[0] == 0
    monkeypatch.setattr(audit.Audit, "feed", feed)
    assert cli(AUDIT)[0] == expected
    assert not os.path.exists("cshift-report/report.html")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("line", ["--version", "audit absent.csv --sensitive a --prediction b"])
def test_output_that_cannot_be_written_is_a_crash_and_not_harm(line):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "river_cshift", *line.split()]
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        assert subprocess.run(command, stdout=full, stderr=full, env=buffered).returncode == 3


def test_new_options_leave_the_key_of_a_state_folder_alone(tmp_path):
    (file := tmp_path / "log.csv").write_bytes(b"")
    options = AuditOptions(file=file, sensitive=["sex"], prediction="p")
    assert job._fingerprint(options).partition(" ")[2] == (
        "[('sensitive', ['sex']), ('label', None), ('time', None), ('feature', None), "
        "('ignore', None), ('bands', None), ('favourable', None), ('warm_up', None), "
        "('chunk_size', None), "
        "('criterion', <Criterion.demographic_parity: 'demographic_parity'>), "
        "('min_ratio', None), ('false_alarm_rate', 0.05), ('missing', None), ('skip_rows', None), "
        "('encoding', <Encoding.utf_8: 'utf-8'>), ('decimal_mark', None), ('time_format', None), "
        "('by', None), ('seed', 0), ('prediction', 'p'), ('favourable_prediction', None), "
        "('favourable_from', None), ('favourable_below', None), ('max_gap', None)]"
    )
    assert "category" in job._fingerprint(dataclasses.replace(options, category=["job"]))


def test_each_tenant_gets_its_own_report_inside_the_folder(cli, log, tmp_path):
    parts = {"../<b>'x": log, "quiet": log[:2_000], None: log[:50]}
    mixed = pd.concat(rows.assign(branch=name) for name, rows in parts.items())
    assert cli(f"{AUDIT} --by branch --jobs 1", mixed.sort_index(kind="stable"))[0] == 1
    reports = [result(folder=f"cshift-report/{ops.folder_name(name)}") for name in parts]
    assert [(report["rows"], report["verdict"]) for report in reports] == [
        (4_000, "harm"),
        (2_000, "no harm found"),
        (50, "not enough data"),
    ]
    assert sorted(os.listdir(tmp_path)) == ["cshift-report", "log.csv"]
    assert all(ops.folder_name(name) in result("report.html") for name in parts)
    assert "<b>'x" not in result("report.html")
    assert cli(f"{AUDIT} --by branch --jobs 1", mixed[len(log) :])[0] == 2


@pytest.mark.parametrize("flags", ["--budget 0.1", "--budget 0.1 --model tree --max-gap 0.05"])
def test_run_keeps_its_budget_on_rows_with_strings_and_gaps(flags, cli, log):
    gaps = log.assign(
        debt=log.debt.mask(log.index % 7 == 0),
        housing=log.housing.mask(log.index % 9 == 0),
        repaid=log.repaid.mask(log.index % 40 == 0),
    )
    code, text = cli(f"{RUN} {flags} --warm-up 900", gaps)
    assert code == (result()["n_alarms"] > 0)
    assert "no label: 100." in text
    assert 200 < int(re.search(r"labels used 3,000 (\d+)", text)[1]) <= 300
    assert min(map(float, re.search(r"accuracy (\S+)% (\S+)%", text).groups())) > 65


KILLED_AT_THE_END = """
import os, sys
from river_cshift.cli import comparison, main

def feed(self, batch, feed=comparison.Comparison.feed):
    feed(self, batch)
    if self.rows == 4_000:
        os._exit(9)

comparison.Comparison.feed = feed
main(sys.argv[1:])
"""


def test_a_killed_command_resumes_to_the_same_files(cli, log, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # for the copy that it leaves behind
    line = f"{RUN} --max-gap 0.02 --warm-up 1000"
    expected = cli(f"{line} --out out", log)
    shutil.move("out", "whole")
    line += " --out out --state state"
    assert subprocess.run([sys.executable, "-c", KILLED_AT_THE_END, *line.split()]).returncode == 9
    assert 0 < ops.load("state/model.cshift")["position"] < 4_000
    for _ in range(2):  # to resume, and again when nothing is left to do
        assert cli(line) == expected
        for name in ("report.json", "events.jsonl"):
            assert result(name, "out") == result(name, "whole")
    assert result("events.jsonl", "out")
    for code, text in (cli(f"{line} --seed 1"), cli(line, log[1:])):
        assert code == 2
        assert "other settings or data" in text


def test_compas(cli, data):
    shutil.copy(data / "compas_two_years.csv.gz", "compas.csv.gz")
    line = "audit compas.csv.gz --label two_year_recid --sensitive race --favourable 0"
    line += " --min-ratio 0.8 --warm-up 1000 --time compas_screening_date"
    assert cli(f"{line} --prediction score_text --favourable-prediction Low")[0] == 1
    rows = pd.read_csv("compas.csv.gz").sort_values("compas_screening_date", kind="stable")[1_000:]
    rates = rows.score_text.eq("Low").groupby(rows.race).mean()
    for group in result()["groups"]:
        assert group["rates"]["selection"]["after"]["value"] == pytest.approx(rates[group["group"]])


def shell_examples():
    for page in ("cli.md", "how-to/audit-a-log.md", "how-to/deploy.md"):
        text = (DOCS / page).read_text(encoding="utf-8").replace("\\\n", " ")
        yield from re.findall(r"(?m)^river-cshift ((?!demo|.*--scheduler).*)", text)


@pytest.mark.parametrize("line", list(shell_examples()))
def test_the_manuals_examples_run(line, cli, log, request):
    if "compas" in line:
        source = request.getfixturevalue("data") / "compas_two_years.csv.gz"
        pd.read_csv(source).to_csv("compas-scores-two-years.csv", index=False)
    rows = log[:1_500].assign(
        score=log.tenure / 20, branch=["north", "south"] * 750, age=18 + log.index[:1_500] % 60
    )
    rows.assign(day=pd.date_range("2020-01-01", periods=1_500)).to_csv("loans.csv", index=False)
    code, text = cli(line)
    assert code in (0, 1), text


def test_the_manual_lists_every_flag(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    flags = set(re.findall(r"--[a-z][a-z-]+", cli("audit --help")[1] + cli("run --help")[1]))
    assert len(flags) > 20
    assert flags <= set(re.findall(r"--[a-z-]+", (DOCS / "cli.md").read_text(encoding="utf-8")))


def test_demo(cli):
    code, text = cli("demo")
    assert code == 0
    assert Lending().drift_at < result(folder="cshift-report/audit")["alarms"][0]["row"] < 12_000
    assert "labels used" in text
    assert "lending.csv" in result("report.html")
