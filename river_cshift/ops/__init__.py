"""Running a model in production: saving, resuming, an event log, gauges and many tenants."""

from .gauges import Gauges
from .log import EventLog, read_events
from .run import Run
from .store import load, save
from .tenants import by_tenant, folder_name

__all__ = ["EventLog", "Gauges", "Run", "by_tenant", "folder_name", "load", "read_events", "save"]
