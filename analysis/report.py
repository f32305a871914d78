"""Print both tables and write the report from W&B logs: `python analysis/report.py runs`."""

from asqp.cli.report import report

if __name__ == "__main__":
    report()
