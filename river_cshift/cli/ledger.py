"""The join of decisions and outcomes by id, on disk in DuckDB.

Its tables only grow. `stream` lists what the detector is to see, in order: each decision once, with
its outcome if that is known, and a second time, marked `late`, if the outcome comes in a later
call. So a model that was saved part of the way through can always go on from its place.
"""

from __future__ import annotations

import glob
import json
from pathlib import Path
from typing import Any

from ..data.groups import Groups
from .exits import InputError, blame_input
from .source import value_sql
from .staging import Staging

_TABLES = """
    create table if not exists facts (value varchar);
    create table if not exists outcomes (id uhugeint, label boolean, call integer);
    create table if not exists disputed (id uhugeint);
    create table if not exists reused (id uhugeint);
"""
# Ids are kept as digests, which are small whatever the id. A row without one gets its own.
_KEY = "md5_number(coalesce('id ' || id, 'row {call} ' || place))"
_IDS_AT_ONCE = 1_000_000  # DuckDB cannot group many more within its memory limit


def of_tenant(tenant: str | None) -> str:
    return "tenant is null" if tenant is None else f"tenant = {value_sql(tenant)}"


class Ledger:
    """Adds a call's files. The caller makes that one transaction."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        connection.execute(_TABLES)

    def read_facts(self) -> dict[str, Any]:
        """What `write_facts` kept, or nothing before the first call."""
        return dict(json.loads(self._one("select coalesce(max(value), '{}') from facts")))

    def write_facts(self, facts: dict[str, Any]) -> None:
        self.connection.execute("delete from facts")
        self.connection.execute("insert into facts values (?)", [json.dumps(facts)])

    def add(self, staged: Staging, call: int) -> tuple[int, int]:
        """Returns how many of the decisions, and of the outcomes, had come before."""
        run, given = self.connection.execute, []
        for view, path in (("incoming", staged.decisions), ("given", staged.outcomes)):
            if path.exists():
                rows = f"select * replace ({_KEY.format(call=call)} as id) from {_scan(path)}"
                run(f"create temp view {view} as {rows}")
                given.append(f"select id, label, place from {view} where label is not null")
        if staged.decisions.exists():
            run("""
                create table if not exists stream as
                select * exclude (place, part), false as late, 0::bigint as position
                from incoming limit 0
            """)
        outcomes = self._add_outcomes(" union all ".join(given), call) if given else 0
        return self._add_decisions(staged) if staged.decisions.exists() else 0, outcomes

    def size(self) -> int:
        return self._count("stream")

    def totals(self) -> dict[str, int]:
        """How many outcomes match no decision, and how many ids have rows that disagree."""
        unmatched = self._count("outcomes") - self._one("select count(label) from stream")
        counts = {"disagreeing": self._count("disputed"), "reused": self._count("reused")}
        return {"unmatched": unmatched, **counts}

    def check_groups(self, columns: list[str], names: list[str]) -> None:
        """Refuse what the detector would, while the rows can still be taken back."""
        query = f"select distinct {', '.join(columns)} from stream"
        with blame_input():
            Groups(", ".join(names)).check(*self.connection.execute(query).fetchall())

    def _add_outcomes(self, given: str, call: int) -> int:
        """The first outcome for an id counts."""
        added = self._insert_firsts(
            "outcomes", f"id, arg_min(label, place), {call}", given, "outcomes"
        )
        if repeated := self._count(f"({given})") - added:
            differing = f"({given}) g join outcomes o using (id) where g.label != o.label"
            repeated -= self._count(differing)
            self._one(f"insert into disputed select id from {differing} except from disputed")
        self._one(f"""
            insert into stream by name
            select s.* replace (o.label as label, true as late)
            from stream s join outcomes o using (id) where o.call = {call} order by position
        """)
        return int(repeated)

    def _add_decisions(self, staged: Staging) -> int:
        """The first decision for an id counts."""
        run = self.connection.execute
        # A narrow table first, so that only one join has to hold whole rows.
        run("create temp table firsts (place bigint, id uhugeint)")
        self._insert_firsts("firsts", "min(place), id", "select id, place from incoming", "stream")
        run("""
            create temp table fresh as
            select place, label from firsts left join outcomes using (id);
            drop table firsts
        """)
        for (tenant,) in run("select distinct tenant from incoming order by 1").fetchall():
            done = self._count(f"stream where not late and {of_tenant(tenant)}")
            run(f"""
                insert into stream by name
                select *, false as late, {done} + row_number() over () - 1 as position from (
                    select i.* exclude (place, part) replace (f.label as label)
                    from incoming i join fresh f using (place) where {of_tenant(tenant)}
                    order by not reference, seconds, place
                )
            """)
        again = self._count("incoming") - self._count("fresh")
        return again and again - self._note_reuse(staged.files)

    def _insert_firsts(self, table: str, columns: str, rows: str, known: str) -> int:
        """Insert a row for each id that is not `known`, and count them."""
        self.connection.execute(f"create temp table narrow as {rows}")
        n = self._count("narrow") // _IDS_AT_ONCE + 1
        added = sum(
            self._one(f"""
                insert into {table} select {columns} from (from narrow where hash(id) % {n} = {k})
                anti join (select id from {known} where hash(id) % {n} = {k}) using (id)
                group by id
            """)
            for k in range(n)
        )
        self.connection.execute("drop table narrow")
        return int(added)

    def _note_reuse(self, files: list[str]) -> int:
        """Count the decisions that have the id of a different one."""
        run = self.connection.execute
        content = r"hash(*columns('^(c\d+|tenant|prediction|score|seconds)$')) as content"
        run(f"""
            create temp table different as select id, part
            from (select id, part, {content} from incoming anti join fresh using (place)) a
            join (select id, {content} from stream where not late) b using (id)
            where a.content != b.content
        """)
        for part, rows in run("select part, count(*) from different group by 1").fetchall():
            if 2 * rows >= self._count(f"incoming where part = {part}") > 2:
                raise InputError(
                    f"--id: {rows:,} rows of {files[part]} have the id of a different decision. "
                    "Name a column that is never the same for two decisions."
                )
        run("insert into reused select id from different except from reused")
        return self._count("different")

    def _count(self, rows: str) -> int:
        return int(self._one(f"select count(*) from {rows}"))

    def _one(self, query: str) -> Any:
        return self.connection.execute(query).fetchall()[0][0]


def _scan(path: Path) -> str:
    return f"read_parquet({value_sql(glob.escape(str(path)))}, hive_partitioning = false)"
