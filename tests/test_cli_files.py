"""A file is read whole and right, or refused with the line and the cause."""

import csv
import datetime as dt
import gc
import gzip
import io
import json
import pickle
import random
import tempfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from river_cshift.cli.exits import InputError
from river_cshift.cli.log import open_log
from river_cshift.cli.options import AuditOptions, DecimalMark, Encoding
from river_cshift.cli.source import Source

ROLES = {"label": "y", "prediction": "p", "sensitive": ["sex"]}


def table(n=300):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": rng.integers(1_000, 90_000, n) + 0.5,
            "job": rng.choice(["clerk", "nurse"], n).astype(object),
            "sex": rng.choice(["F", "M"], n),
            "y": rng.random(n) < 0.5,
            "p": rng.random(n) < 0.5,
        }
    )


SHORT, LONG = table(), table(25_000)
CSV = SHORT.to_csv(index=False, lineterminator="\n")
LINES = CSV.splitlines(keepends=True)


@pytest.fixture
def load(tmp_path):
    def load(content, name="log.csv", **flags):
        path = tmp_path / name
        if callable(content):
            content(path)
        elif isinstance(content, pd.DataFrame):
            content.to_csv(path, index=False)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_log(AuditOptions(file=path, **(ROLES | flags)))

    return load


def cells(rows):
    frame = rows if isinstance(rows, pd.DataFrame) else pd.concat(rows.batches())
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def changed(frame, column, values):
    frame = frame.astype({column: object})
    frame.loc[list(values), column] = list(values.values())
    return frame


@pytest.mark.parametrize(
    "jobs",
    [
        {100: "'til June", 24_000: "the Lees'"},
        {0: "#1 seller", 200: "#"},
        {24_000: "cook, part time"},
        {24_000: 'two\nlines, "quoted"'},
    ],
)
def test_odd_cells_lose_no_row_wherever_they_come(jobs, load):
    frame = changed(LONG, "job", jobs)[["job", "income", "sex", "y", "p"]]
    assert cells(load(frame)) == cells(frame)


RESAVED = {
    "mixed line ends": (CSV.replace("\n", "\r\n", 50).replace("False\n", "False\r", 9), {}),
    "lines of spaces": ("  \n" + CSV.replace("\n", "\n \t \n\n", 200) + "   ", {}),
    "no last line end": (CSV.rstrip(), {}),
    "titles": ('Loans, "by sex\nsep=;\n\n' + CSV.replace(",", ";"), {}),
    "pipes": (CSV.replace(",", "|"), {}),
    "a stated separator": (CSV.replace(",", "^"), {"separator": "^"}),
    "zstd": (pa.compress(CSV.encode(), "zstd", asbytes=True), {"name": "log.csv.zst"}),
    "a JSON array": (SHORT.to_json(orient="records", indent=1), {"name": "log.json"}),
    "arrow": (lambda path: SHORT.to_feather(path), {"name": "log.arrow"}),
    "excel": (
        lambda path: SHORT.to_excel(path, index=False, startrow=2),
        {"name": "log.xlsx", "decimal_mark": DecimalMark.comma},
    ),
}


@pytest.mark.parametrize("case", RESAVED)
def test_a_resaved_file_gives_the_same_rows(case, load):
    content, flags = RESAVED[case]
    assert cells(load(content, **flags)) == cells(SHORT)


def test_windows_text_is_read_as_latin_1(load):
    content = CSV.replace("clerk", "Lee’s café").encode("cp1252")
    assert set(cells(load(content, encoding=Encoding.latin_1))["job"]) == {"Lee’s café", "nurse"}


def test_a_thousand_columns(load):
    wide = pd.DataFrame(np.random.default_rng(0).random((300, 1_000)).round(2)).add_prefix("v")
    frame = wide.join(SHORT)
    assert cells(load(frame.assign(t=frame.index)[::-1], time="t")) == cells(frame)


def test_json_keys_and_types_may_change_late(load):
    records = LONG.to_dict("records")
    for record in records[24_000:]:
        record |= {"income": str(record["income"]), "y": int(record["y"]), "new": {"a": 1}}
        record["job"] = 7
    records[-1] = dict(reversed(records[-1].items()))
    del records[-2]["income"]
    log = load("".join(json.dumps(record) + "\n" for record in records), "log.jsonl")
    expected = changed(LONG, "job", dict.fromkeys(range(24_000, 25_000), "7"))
    assert "Ignored as too empty at the start: 'new'." in log.notes
    assert cells(log) == cells(changed(expected, "income", {24_998: None}))


def test_a_workbook_is_read_from_the_one_sheet_that_has_the_columns(load):
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet()
    for row in [list(SHORT), *SHORT.astype(object).to_numpy().tolist()]:
        sheet.append(row)
    assert cells(load(book.save, "log.xlsx")) == cells(SHORT)
    book.copy_worksheet(sheet)
    with pytest.raises(InputError, match="several sheets"):
        load(book.save, "log.xlsx")


def at_line(number, text):
    return "".join([*LINES[: number - 1], text, *LINES[number - 1 :]])


REFUSED = {
    r"line 302: .* \(2, not 5\); the file may be cut short": (CSV + "5,Secret", {}),
    "line 302: a quotation mark is not closed": (CSV + '5,a,F,True,"Secret', {}),
    r"line 2: .* \(6, not 5\)": (at_line(2, "5,Secret,b,F,True,\n"), {}),
    r"line 9: .* \(4, not 5\)": (at_line(7, '5,"a\nb",F,1,1\n5,Secret,F,1\n'), {}),
    "line 7: a quotation mark": (at_line(7, '5,"Secret,F,1,1\n5,"a",F,1,1\n'), {}),
    "line 7: .* until several rows later": (
        at_line(7, '5,"Secret,F,1,1\n5,a,F,1,1\n5,6",F,1,1\n'),
        {},
    ),
    "'income' .* row 6 .'#DIV/0!'.": (at_line(7, "#DIV/0!,Secret,F,1,1\n"), {}),
    "'income' .* row 6. If": (at_line(7, "07700 900123,Secret,F,1,1\n"), {}),
    "line 290: wrong encoding": (at_line(290, "5,Secreté,F,1,1\n").encode("latin-1"), {}),
    "line 1: wrong encoding": (CSV.encode("utf-16-le"), {}),
    "cut short, or not compressed": (gzip.compress(CSV.encode())[:-99], {"name": "log.csv.gz"}),
    "line 3: it is not valid JSON": ('{"y": 1}\n\n{"y": "Secret', {"name": "log.jsonl"}),
    "rows come before the header": ("5,Secret,F,1,1\n" + CSV, {}),
    "No header was found": ("Secret,F,yes,no\n" * 9, {}),
    "that the file has a header": ("Secret,F,yes,p\n" * 9, {}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_damage_is_refused_with_its_line_and_no_cell(message, load):
    content, flags = REFUSED[message]
    with pytest.raises(InputError, match=message) as caught:
        load(content, **flags)
    assert "Secret" not in str(caught.value)


def test_a_file_without_a_header_has_numbered_columns(load):
    roles = {"sensitive": ["column2"], "label": "column3", "prediction": "column4"}
    log = load("Title\n" + "".join(LINES[1:]), **roles)
    assert list(cells(log).values()) == list(cells(SHORT).values())


@pytest.mark.parametrize("seed", range(60))
def test_any_table_from_the_csv_module_is_read_whole_or_refused(seed, tmp_path):
    rng = random.Random(seed)
    pieces = ["", "a", "7", " ", "é", "'", '"', "#", "\\", ",", ";", "\t", "|", "\n", "\r\n", "\r"]
    pieces, width = rng.sample(pieces, rng.randint(2, 9)), rng.randint(1, 5)
    rows = [
        [*("".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(width)), "F", str(k)]
        for k in range(rng.choice([1, 5, 400]))
    ]
    dialect = {
        "delimiter": rng.choice(",;\t|"),
        "quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        "lineterminator": rng.choice(["\r\n", "\r\n", "\n", "\r"]),
    }
    text = io.StringIO(newline="")
    csv.writer(text, **dialect).writerows([[*(f"v{k}" for k in range(width)), "sex", "p"], *rows])
    (tmp_path / "log.csv").write_bytes(text.getvalue().encode())
    try:
        source = Source.open(
            AuditOptions(file=tmp_path / "log.csv", sensitive=["sex"], prediction="p")
        )
    except InputError:
        # Only then may the writer have left a line break in a cell unquoted.
        assert dialect["lineterminator"] != "\r\n" and dialect["quoting"] == csv.QUOTE_MINIMAL
        return
    read = source.rows(source.select(["*"]))
    assert [[(c or "").strip() for c in row] for row in read] == [
        [c.strip() for c in row] for row in rows
    ]


DAYS = pd.date_range("2024-01-01 00:30", periods=300, tz=dt.timezone(dt.timedelta(hours=9)))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M%z",
        "%Y-%m-%d %H:%M:%S,25+09:00",
        "%Y%m%dT%H%M%S+09",
        "%Y%m%d",
        "%G-W%V-%uT%H:%M%z",
        "%Y-%j",
        "%Y-%m-%dT%HZ",
        "%d/%m/%Y %H:%M %z",
    ],
)
def test_times_sort_and_are_shown_in_their_own_zone(form, load):
    frame = SHORT.assign(t=DAYS.strftime(form)).sample(frac=1, random_state=0)
    log = load(frame, time="t", time_format=form if "/" in form else None)
    assert cells(log) == cells(SHORT)
    assert log.dates([1, 32]) == {1: dt.date(2024, 1, 1), 32: dt.date(2024, 2, 1)}


def test_times_with_different_offsets_sort_by_the_instant(load):
    hours = pd.date_range("2024-01-01", periods=300, freq="h", tz="UTC")
    texts = [t.tz_convert("Asia/Tokyo" if t.hour % 2 else "UTC").isoformat() for t in hours]
    assert cells(load(SHORT.assign(t=texts)[::-1], time="t")) == cells(SHORT)


def test_parquet_times_are_shown_in_their_own_zone(load):
    log = load(SHORT.assign(t=DAYS).to_parquet, "log.parquet", time="t")
    assert log.dates([1]) == {1: dt.date(2024, 1, 1)}


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y", "%Y%m%dT%H%M"])
def test_dates_in_no_order_need_a_flag(form, load):
    dated = LONG.assign(day=pd.date_range("2020", periods=len(LONG), freq="h").strftime(form))
    swapped = pd.concat([dated[15_000:], dated[:15_000]])
    for frame in (dated[:2_000].sample(frac=1, random_state=0), swapped):
        with pytest.raises(InputError, match=r"not in order.*--time 'day'.*--ignore 'day'"):
            load(frame.assign(exported="2025-01-01"))
    assert load(swapped, ignore=["day"]).rows == len(LONG)


def test_one_date_column_in_order_is_enough(load):
    days = pd.Series(pd.date_range("2020", periods=300))
    late = days + pd.to_timedelta(np.arange(300) % 4 * -2, "D")
    assert cells(load(SHORT.assign(day=late, born=days.sample(frac=1, random_state=0).array)))
    assert load(SHORT.assign(day=[*days[:150]] * 2, shop=np.repeat([1, 2], 150)), by="shop")


BRANCHES = SHORT.assign(branch=np.arange(300) * 7 % 9)


def dictionary(write):
    plain = pa.Table.from_pandas(BRANCHES).replace_schema_metadata()
    coded = plain.set_column(5, "branch", plain["branch"].dictionary_encode())
    return lambda path: write(coded, path)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (BRANCHES, {"category": ["Branch"]}),
        (dictionary(pq.write_table), {"name": "log.parquet"}),
        (dictionary(pa.feather.write_feather), {"name": "log.feather"}),
    ],
)
def test_a_declared_category_is_no_range(content, flags, load):
    branch = next(load(content, **flags).batches())["branch"]
    assert branch.dtype == "category"
    assert list(branch) == list(BRANCHES.branch.astype(str))
    assert "branch" in load(BRANCHES).numbers


def test_many_codes_are_identifiers_unless_declared(load):
    frame = SHORT.assign(shop=[f"s{k}" for k in range(300)])
    assert "Ignored as identifiers: 'shop'." in load(frame).notes
    assert cells(load(frame, category=["shop"]))["shop"] == list(frame.shop)


@pytest.mark.parametrize("where", [[3], [24_000], range(0, 25_000, 3), range(6_000)])
def test_a_word_among_numbers_is_never_missing_unless_the_user_says_so(where, load):
    frame = changed(LONG, "income", dict.fromkeys(where, "refused"))
    with pytest.raises(InputError, match=rf"'income'.* row {where[0] + 1:,}.*--missing.*--categ"):
        load(frame)
    if len(where) < 5_000:
        assert cells(load(frame, missing=["refused"]))["income"].count(None) == len(where)


def test_a_few_numbers_and_a_word_are_categories(load):
    frame = SHORT.assign(job=["0", "1", "2", "3+"] * 75)
    assert cells(load(frame)) == cells(frame)


@pytest.mark.parametrize(
    "form", ["u{}@example.org", "C{:05}", "+4477009{:05}", "07700 9{:05}", "400{:05}"]
)
@pytest.mark.parametrize("start", [0, 6_000])
def test_identifiers_are_left_out_wherever_they_start(form, start, load):
    keys = np.random.default_rng(0).zipf(1.4, len(LONG)) % 2_000
    log = load(LONG.assign(who=["none"] * start + [form.format(k) for k in keys[start:]]))
    assert "who" not in log.columns
    assert "Ignored as identifiers: 'who'." in log.notes


def test_towns_are_named_and_a_stray_address_is_not(load):
    towns = LONG.assign(job=[f"Town {k * k % 397}" for k in range(len(LONG))])
    frame = changed(towns, "job", dict.fromkeys(range(90), "ann@example.org"))
    read = cells(load(changed(frame, "sex", {5: "ann@example.org"})))
    assert read["job"] == ["(withheld)"] * 90 + list(towns.job[90:])
    assert read["sex"][5] == "(withheld)"


@pytest.mark.parametrize("role", ["label", "prediction", "sensitive"])
@pytest.mark.parametrize("form", ["4000123{}@example.org", "4000123{}"])
def test_no_message_shows_an_identifier(role, form, load):
    frame = SHORT.assign(who=[form.format(k % 3 + 1) for k in range(300)])
    with pytest.raises(InputError, match="'who'") as caught:
        load(frame, **{role: ["who"] if role == "sensitive" else "who"})
    assert "4000123" not in str(caught.value)


def test_the_temporary_copy_goes_with_the_log_and_another_machine_makes_its_own(
    load, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sent = pickle.dumps(load(SHORT))
    gc.collect()
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]
    assert cells(pickle.loads(sent)) == cells(SHORT)
