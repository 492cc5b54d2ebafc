"""Finding harm: regions, signals, the evidence over them, and alarms."""
