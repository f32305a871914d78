"""Print the robustness-gap table from W&B logs: `python analysis/robustness_table.py runs`."""

from asqp.cli.report import robustness_table

if __name__ == "__main__":
    robustness_table()
