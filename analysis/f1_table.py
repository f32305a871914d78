"""Print the F1 table from W&B logs: `python analysis/f1_table.py runs`."""

from asqp.cli.report import f1_table

if __name__ == "__main__":
    f1_table()
