"""The `recsim` command: its arguments, running the notebooks, the report and publishing."""
