"""However a file is saved, it gives the same rows or a message that names the cause."""

import gzip

import duckdb
import numpy as np
import pandas as pd
import pytest

from river_cshift.cli.exits import InputError
from river_cshift.cli.log import open_log
from river_cshift.cli.options import AuditOptions, DecimalMark, Encoding

N = 300
RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "income": RNG.integers(1_000, 90_000, N) + 0.5,
        "job": RNG.choice(["café", "clerk", "O'Neil's"], N),
        "sex": RNG.choice(["F", "M"], N),
        "y": RNG.random(N) < 0.5,
        "p": RNG.random(N) < 0.5,
    }
)
CSV = CLEAN.to_csv(index=False)


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **flags):
        path = tmp_path / name
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        if content is not None:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        flags = {"label": "y", "prediction": "p", "sensitive": ["sex"]} | flags
        log = open_log(AuditOptions(file=path, **flags))
        rows = pd.concat(log.batches(), ignore_index=True).astype(object)
        assert log.rows == len(rows)
        read.notes = " ".join(log.notes)
        return rows.where(rows.notna(), None).to_dict("list")

    return read


def words(yes, no):
    return CLEAN.assign(y=np.where(CLEAN.y, yes, no))


SAME = {
    "plain": (CSV, {}),
    "spreadsheet": ("\ufeff" + CSV.replace(",", ";").replace("\n", "\r\n") + ";;;;\r\n", {}),
    "tabs": (CSV.replace(",", "\t"), {"name": "log.tsv"}),
    "padded": (CSV.replace(",", ", "), {}),
    "title": ("Decisions\n" + CSV, {}),
    "wide title": ("Decisions,,,,\n,,,,\n" + CSV, {"skip_rows": 2}),
    "gzip": (gzip.compress(CSV.encode()), {"name": "log.csv.gz"}),
    "json lines": (CLEAN.to_json(orient="records", lines=True), {"name": "log.jsonl"}),
    "latin-1": (CSV.encode("latin-1"), {"encoding": Encoding.latin_1}),
    "utf-16": (CSV.encode("utf-16"), {"encoding": Encoding.utf_16}),
    "decimal comma": (
        CLEAN.assign(income=[f"{v:_} €".replace(".", ",").replace("_", ".") for v in CLEAN.income]),
        {"decimal_mark": DecimalMark.comma},
    ),
    "dollars": (
        CLEAN.assign(income=CLEAN.income.map("${:,}".format)),
        {"decimal_mark": DecimalMark.point},
    ),
    "folder like a partition": (CSV, {"name": "sex=X/log.csv"}),
    "quote in the name": (CSV, {"name": "it's {a} log.csv"}),
    "letter case of a flag": (CSV, {"sensitive": ["SEX"]}),
    "yes": (words("Yes", "NO"), {}),
    "y": (words("y", "N"), {}),
    "one": (words("1.0", "0"), {}),
    "named": (
        words("good", "bad").assign(p=CLEAN.p.map({True: "Good", False: "Bad"})),
        {"favourable": ["good"]},
    ),
    "reversed": (CLEAN.assign(y=~CLEAN.y, p=~CLEAN.p), {"favourable": ["0"]}),
    "score": (CLEAN.assign(p=np.where(CLEAN.p, 0.5, 0.49)), {"favourable_from": 0.5}),
    "risk": (
        words(0, 1).assign(p=np.where(CLEAN.p, 4, 5)),
        {"favourable_below": 5, "favourable": ["0"]},
    ),
    "levels": (
        CLEAN.assign(p=np.where(CLEAN.p, "Low", RNG.choice(["Medium", "High"], N))),
        {"favourable_prediction": ["low"], "favourable": ["yes"]},
    ),
    "sorted by date": (
        CLEAN.assign(t=pd.date_range("2024-01-01", periods=N).strftime("%d/%m/%Y"))[::-1],
        {"time": "t", "time_format": "%d/%m/%Y"},
    ),
    "ties keep their order": (
        CLEAN.assign(t=np.where(CLEAN.index < 100, 9, 10)).iloc[np.r_[100:N, :100]],
        {"time": "t"},
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_the_same_rows(case, read):
    content, flags = SAME[case]
    assert read(content, **flags) == CLEAN.to_dict("list")


def test_parquet(read, tmp_path):
    duckdb.from_df(CLEAN.astype({"job": object, "sex": object})).to_parquet(
        str(tmp_path / "log.parquet")
    )
    assert read(None, "log.parquet") == CLEAN.to_dict("list")


def test_names_stay_text(read):
    read(CLEAN[:50], "log1.csv")
    odd = CLEAN.rename(columns={"income": 'a", 1 as "b', "job": "it's; -- {0} $1 ?"})
    assert read(odd, "log[1].csv") == odd.to_dict("list")


def test_late_values_are_not_forced_into_an_early_type(read):
    early = CLEAN.sample(25_000, replace=True, random_state=0).assign(income=7, sex="F")
    rows = read(pd.concat([early, CLEAN]).astype({"income": str}).replace("7.0", "7"))
    assert {name: cells[-N:] for name, cells in rows.items()} == CLEAN.to_dict("list")


def test_gaps_and_spellings(read):
    frame = CLEAN.astype(object)
    frame.loc[:3, "income"] = ["?", "NA", "inf", "Pending"]
    frame.loc[:3, "sex"] = ["(null)", " f", "NA", "refused"]
    frame.loc[:3, "y"] = ["", "N/A", "pending", "YES"]
    rows = read(frame, missing=["pending", "Refused"])
    assert rows["income"][:4] == [None] * 4
    assert rows["sex"][:4] == [None, rows["sex"][CLEAN.sex[4:].eq("F").idxmax()], "NA", None]
    assert rows["y"][:4] == [None, None, None, True]


def test_columns_that_would_wreck_regions_are_named_and_ignored(read):
    junk = {
        "row": np.arange(N),
        "shuffled": RNG.permutation(N) + 1_000,
        "customer_id": RNG.integers(10**6, 10**9, N),
        "email": [f"{k}@example.org" for k in RNG.permutation(N)],
        "day": np.sort(RNG.choice(["2024-01-05", "2024-02-11"], N)),
        "created_at": RNG.integers(1_700_000_000, 1_710_000_000, N),
        "comment": [f"called about case {k}" for k in range(N)],
        "country": "NZ",
        "version": 3,
        "blank": None,
        "default_amount": np.where(CLEAN.y, np.nan, CLEAN.income),
    }
    assert read(CLEAN.assign(**junk)) == CLEAN.to_dict("list")
    assert all(repr(name) in read.notes for name in junk)
    assert "default_amount" in read(CLEAN.assign(**junk), feature=["default_amount"])
    assert list(read(CSV, ignore=["inc*", "job"])) == ["sex", "y", "p"]


@pytest.mark.parametrize(
    ("cell", "mark"), [("-1.0", None), ("-1e0", None), ("-1,00", DecimalMark.comma)]
)
def test_missing_numbers_match_by_value(cell, mark, read):
    frame = CLEAN.assign(p=CLEAN.p.astype(int)).astype(object)
    frame.loc[0] = cell
    rows = read(frame, missing=["-1"], favourable_from=0.5, decimal_mark=mark)
    assert rows == {name: [None, *cells[1:]] for name, cells in CLEAN.to_dict("list").items()}


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%y", "%Y%m%d"])
def test_newest_first_is_refused_until_a_flag_settles_the_order(form, read):
    dated = CLEAN.assign(date=pd.date_range("2024-01-01", periods=N).strftime(form))
    for flags in ({}, {"feature": ["income"]}):
        with pytest.raises(InputError, match=r"--time 'date'.*--ignore 'date'"):
            read(dated[::-1], **flags)
    assert read(dated) == read(dated[::-1], time="date", time_format=form)
    assert read(dated[::-1], ignore=["date"]) == CLEAN[::-1].to_dict("list")


def test_bands(read):
    rows = read(CLEAN.assign(age=[24, 25, 60] * 100), sensitive=["age"], bands=["age=60,25"])
    assert rows["age"][:3] == ["under 25", "25 to under 60", "60 and over"]


LONG = CSV + CSV.partition("\n")[2] * 80
REFUSED = {
    "does not exist": (None, {}),
    "is empty": ("", {}),
    "has no rows": (CLEAN[:0], {}),
    "save it as CSV": (CSV, {"name": "log.xls"}),
    "not a valid Excel": (CSV, {"name": "log.xlsx"}),
    "not a valid Arrow": (CSV, {"name": "log.arrow"}),
    "not a valid Parquet": (CSV, {"name": "log.parquet"}),
    "not valid JSON Lines": ('{"y": 1}\n{"Secret\n', {"name": "log.jsonl"}),
    "not compressed": (CSV, {"name": "log.csv.gz"}),
    "--encoding": (CSV.encode("latin-1"), {}),
    "line 24302: a row has more or fewer": (LONG + "1,Secret,F,True,True,6\n" + CSV, {}),
    "No header was found": (CLEAN.to_csv(index=False, header=False), {}),
    "Did you mean 'income'": (CSV, {"ignore": ["incme"]}),
    "two purposes": (CSV, {"prediction": "y"}),
    "--decimal-mark": (CLEAN.to_csv(index=False, sep=";", decimal=","), {}),
    "--time-format": (CLEAN.assign(t="01/02/2024"), {"time": "t"}),
    "%y for a two-digit year": (CLEAN.assign(t="31/01/24"), {"time": "t"}),
    "no value of 'y' is left": (CSV, {"favourable": ["no", "yes"]}),
    "--favourable: no value of 'p'": (CSV, {"label": None, "favourable": ["no", "yes"]}),
    "--favourable-prediction: no value": (
        CSV,
        {"favourable": ["yes"], "favourable_prediction": ["no", "yes"]},
    ),
    "--bands income=": (CSV, {"sensitive": ["income"]}),
    "age=25,60; got": (CSV, {"bands": ["sex"]}),
    "'bad', 'good'. Name the one": (words("good", "bad"), {}),
    "'1', '2'. Name the one": (words(1, 2), {}),
    "is never 'god'": (words("good", "bad"), {"favourable": ["god"]}),
    "--favourable-from SCORE": (CLEAN.assign(p=RNG.random(N)), {}),
    "--favourable-below SCORE": (CLEAN.assign(p=RNG.integers(0, 10, N)), {"favourable": ["0"]}),
    "with --favourable-prediction": (CLEAN.assign(p=CLEAN.job), {}),
    "also say which value of 'y'": (CLEAN.assign(p=RNG.random(N)), {"favourable_below": 0.5}),
    "one side of 50": (CLEAN.assign(p=RNG.random(N)), {"favourable_from": 50}),
    "only one of": (CSV, {"favourable_from": 1, "favourable_below": 1}),
    "has 100 different values": (CLEAN.assign(y=[f"Secret {k % 100}" for k in range(N)]), {}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_the_cause_is_named_and_no_row_is_shown(message, read):
    content, flags = REFUSED[message]
    with pytest.raises(InputError, match=message) as caught:
        read(content, **flags)
    assert "Secret" not in str(caught.value)


def test_published_files(read, data):
    def messy(name, label, prediction, sensitive, **flags):
        content = (data / "messy" / name).read_bytes()
        return read(content, label=label, prediction=prediction, sensitive=[sensitive], **flags)

    bank = messy("bank.csv", "y", "loan", "marital")
    assert (bank["age"][:2], bank["loan"][:2]) == ([30, 33], [False, True])
    flags = {"favourable": ["0"], "favourable_below": 5, "time": "compas_screening_date"}
    compas = messy(
        "compas-scores-two-years.head.csv", "two_year_recid", "decile_score", "race", **flags
    )
    assert compas["decile_score"] == [level == "Low" for level in compas["score_text"]]
    assert not {"decile_score_1", "c_jail_in", "is_recid"} & set(compas)
    race = "SUSPECT_RACE_DESCRIPTION"
    flags = {"ignore": ["STOP_FRISK_DATE"]}
    stops = messy("sqf-2017.head.csv", "SUSPECT_ARRESTED_FLAG", "FRISKED_FLAG", race, **flags)
    assert stops[race][0] is None
    assert "STOP_FRISK_ID" not in stops
    with pytest.raises(InputError, match="No header was found"):
        messy("adult.test", "income", "prediction", "sex")
