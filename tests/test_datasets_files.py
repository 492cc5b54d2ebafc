"""The publishers' formats, on invented rows, and downloads from a loopback server."""

import datetime as dt
import http.server
import io
import threading
import types
import urllib.error
import zipfile

import pandas as pd
import pytest

from river_cshift import datasets as ds
from river_cshift.datasets import acs, compas, nypd


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


PERSON = "30, ?, 1, HS-grad, 9, Divorced, Sales, Unmarried, White, Male, 0, 0, 40, Peru, "
ADULT = zipped({"adult.data": f"{PERSON}<=50K\n\n", "adult.test": f"|note\n{PERSON}>50K.\n"})


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RIVER_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def server(monkeypatch):
    """Stands in for Adult's publisher. Tests set what it answers."""
    state = types.SimpleNamespace(status=200, body=ADULT, missing=0, requests=0)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(state.status)
            self.send_header("Content-Length", str(len(state.body) + state.missing))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *args):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(ds.Adult, "url", f"http://127.0.0.1:{httpd.server_port}/adult.zip")
        thread = threading.Thread(target=httpd.serve_forever, args=(0.01,))
        thread.start()
        yield state
        httpd.shutdown()
        thread.join()


def test_downloads_once_with_progress(server, cache, capsys):
    dataset = ds.Adult()
    assert "Adult" in repr(dataset) and server.requests == 0
    [(x, y)] = dataset
    assert (x["sex"], y) == ("Male", False) and "workclass" not in x
    assert "adult.zip: 100%" in capsys.readouterr().err
    assert [y for _, y in ds.Adult("test")] == [True]
    assert server.requests == 1
    assert [path.name for path in (cache / "Adult").iterdir()] == ["adult.zip"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"status": 404}, "404"), ({"missing": 9}, "ended after"), ({"body": b"<html>"}, "not a zip")],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(server, cache, fault, cause):
    dataset = ds.Adult()
    vars(server).update(fault)
    with pytest.raises(ConnectionError, match=cause) as caught:
        list(dataset)
    assert dataset.url in str(caught.value)
    assert f"save it as {cache / 'Adult' / 'adult.zip'}" in str(caught.value)
    assert not list((cache / "Adult").iterdir())
    (cache / "Adult" / "adult.zip").write_bytes(ADULT)
    assert len(list(dataset)) == server.requests == 1


def test_a_named_folder_never_downloads(server, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"adult\.data"):
        list(ds.Adult(directory=tmp_path))
    assert server.requests == 0


@pytest.mark.parametrize(
    ("text", "cause"), [("a,b\n1,2\n", "missing column 'y'"), ("duration,y\n1,ye", "found 'ye'")]
)
def test_a_wrong_file_is_named(tmp_path, text, cause):
    (tmp_path / "bank-full.csv").write_text(text)
    with pytest.raises(ValueError, match=rf"bank-full\.csv as Bank: .*{cause}"):
        list(ds.Bank(tmp_path))


def test_bank_archive_inside_an_archive(tmp_path):
    inner = zipped({"bank.csv": "", "bank-full.csv": '"age";"duration";"y"\n30;5;"yes"\n'})
    outer = zipped({"bank-additional.zip": zipped({"other.csv": ""}), "bank.zip": inner})
    (tmp_path / "bank+marketing.zip").write_bytes(outer)
    assert list(ds.Bank(tmp_path)) == [({"age": 30}, True)]


def survey():
    frame = pd.DataFrame(1, index=range(4), columns=acs.FEATURES)
    return frame.assign(AGEP=[30, 40, 16, 50], PINCP=[50_000, 50_001, 900, 60_000])


def test_acs_from_the_census_file(tmp_path):
    table = survey().assign(PWGTP=5, WKHP=[40, 40, 40, None]).to_csv(index=False)
    (tmp_path / "csv_pmo.zip").write_bytes(zipped({"README.pdf": "", "psam_p29.csv": table}))
    assert {x["AGEP"]: y for x, y in ds.ACSIncome("MO", tmp_path)} == {30: False, 40: True}


def test_acs_through_fairlearn(monkeypatch):
    def fetch(states, data_home):
        if states != ["NJ"]:
            raise urllib.error.URLError("offline")
        return types.SimpleNamespace(frame=survey()[:2])

    monkeypatch.setattr("fairlearn.datasets.fetch_acs_income", fetch)
    assert {x["AGEP"]: y for x, y in ds.ACSIncome("NJ")} == {30: False, 40: True}
    with pytest.raises(ConnectionError, match=r"save it as .*csv_pmo\.zip"):
        list(ds.ACSIncome("MO"))


def test_compas_is_filtered_and_in_time_order(tmp_path):
    pd.DataFrame(0, index=range(4), columns=compas.FEATURES).assign(
        age=[20, 21, 22, 23],
        race=["Caucasian", "African-American", "Other", "Caucasian"],
        compas_screening_date=["2014-02-01", "2013-11-01", "2013-01-01", "2013-01-01"],
        days_b_screening_arrest=[30, -30, 0, 31],
        is_recid=0,
        two_year_recid=[1, 0, 0, 0],
    ).to_csv(tmp_path / "compas-scores-two-years.csv")
    assert [(x["age"], y) for x, y in ds.COMPAS(directory=tmp_path)] == [(21, False), (20, True)]


def test_nypd_workbook_in_time_order(tmp_path):
    columns = [spec[0] for spec in (*nypd.NUMBERS.values(), *nypd.CATEGORIES.values())]
    columns += [*nypd.FLAGS.values(), "SUSPECTED_CRIME_DESCRIPTION"]
    pd.DataFrame("(null)", index=range(3), columns=columns).assign(
        STOP_FRISK_DATE=[
            dt.datetime(2018, 10, 1),
            dt.datetime(2018, 2, 1),
            dt.datetime(2018, 2, 1),
        ],
        **{"Stop Frisk Time": [dt.time(1), dt.time(23, 5), dt.time(9)]},
        SUSPECT_ARRESTED_FLAG=["Y", "N", "N"],
        SUSPECT_RACE_DESCRIPTION=["BLACK HISPANIC", "MALE", "ASIAN/PAC.ISL"],
    ).to_excel(tmp_path / "sqf-2018.xlsx", index=False)
    assert [(x["hour"], x.get("race"), y) for x, y in ds.NYPD(2018, directory=tmp_path)] == [
        (9, "Asian or Pacific Islander", False),
        (23, None, False),
        (1, "Black Hispanic", True),
    ]
