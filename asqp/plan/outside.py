"""A file of another system's predictions, and its answers for the sentences that a run is scored on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from asqp.data.formats import Record
from asqp.data.quads import Example, likeness, tidy
from asqp.digests import digest
from asqp.errors import InputError, quoted
from asqp.metrics.files import spaced_like
from asqp.metrics.spelling import spelling_notes

PATH = "predictions.path"


class OutsidePredictions:
    def __init__(self, name: object, records: Sequence[Record]) -> None:
        self._name, self._copies = name, defaultdict[str, list[Record]](list)
        self.records = records
        for record in records:
            self._copies[likeness(record.text)].append(record)
        self.identity = digest([[record.text, record.quads] for record in records])

    def lacking(self, examples: Sequence[Example]) -> list[Example]:
        return [example for example in examples if likeness(example.text) not in self._copies]

    def check(self, test: Sequence[Example], dataset: str) -> list[str]:
        """Raises `InputError` unless it has every test sentence. Gives notes on labels that are spelt otherwise."""
        if lacking := self.lacking(test):
            place = f" ({lacking[0].origin.place})" if lacking[0].origin else ""
            raise InputError(
                f"{self._name} has no prediction for {quoted(lacking[0].text)}{place}, a test sentence of {dataset}. "
                f"Such sentences: {len(lacking):,} of {len(test):,}. Give each a line, with an empty list or empty "
                "cells where nothing is predicted."
            )
        return list(spelling_notes(self._paired(test)))

    def rows(self, examples: Sequence[Example]) -> list[dict[str, Any]]:
        """As the method `predictions` takes them."""
        return [{"text": gold.text, "quads": found.quads} for gold, found in self._paired(examples)]

    def _paired(self, examples: Sequence[Example]) -> list[tuple[Record, Record]]:
        """A sentence that is repeated equally often on both sides pairs up in turn. Else each copy gets all quads."""
        times, seen, pairs = Counter(tidy(example.text) for example in examples), Counter[str](), []
        for example in examples:
            text, alike = tidy(example.text), self._copies[likeness(example.text)]
            copies = [record for record in alike if tidy(record.text) == text] or alike
            if len(copies) == times[text]:
                copies = [copies[seen[text]]]
            seen[text] += 1
            gold = Record(example.origin.place if example.origin else "", example.text, list(example.quads))
            quads = [quad and spaced_like(quad, gold) for record in copies for quad in record.quads]
            pairs.append((gold, Record(copies[0].place, copies[0].text, quads)))
        return pairs
