"""The order strategies of 0.4.0. The registry of strategies has these, and those of plugins."""

SCORED_STRATEGIES = ("dlo", "ilo", "dlo-max", "ilo-max")
STRATEGIES = (*SCORED_STRATEGIES, "dlo-random", "ilo-random")
