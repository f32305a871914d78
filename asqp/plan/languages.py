"""Keeping the teacher `rules`, which writes English, away from a sweep's data in other languages."""

from collections.abc import Callable, Iterable

from asqp.errors import InputError
from asqp.plan.plan import Plan
from asqp.rewrite.language import language_of

_OFF = {"teacher": "augment=none", "attack": "attack=none"}
#: About how many of a split's sentences are looked at.
_SAMPLE = 2000


def check_languages(plan: Plan, uses: Iterable[tuple[str, str]], has_results: Callable[[str, str], bool]) -> None:
    """Raises `InputError` if `rules` would rewrite a split that is not English. A subset is judged by its whole split.

    A use is a dataset with the setting, `teacher` or `attack`, that names `rules` for it. One that has results from
    an earlier release goes on, so that they stay the sweep's own.
    """
    faults: dict[str, str] = {}
    for dataset, setting in uses:
        data = plan.inputs.dataset(dataset)
        split = data.test if setting == "attack" else data.train
        language = language_of(split[:: len(split) // _SAMPLE + 1])
        if not language.is_english and not has_results(dataset, setting):
            faults.setdefault(setting, language.fault(dataset))
    if faults:
        raise InputError(_message(plan, faults))


def _message(plan: Plan, faults: dict[str, str]) -> str:
    """One message covers both settings, so that its remedy works at the first attempt."""
    places, (first, fault) = plan.spec.places, next(iter(faults.items()))
    by_default = " and ".join(f"`{setting}`" for setting in faults if (setting, "rules") not in places)
    off = " ".join(f"--set {_OFF[setting]}" for setting in faults)
    other = " ".join(f"--set {setting}=api:MODEL" for setting in faults)
    return (
        f"{places.get((first, 'rules'), plan.file.path)}: {fault}"
        f"{by_default and f' It is the default of {by_default}.'} To go without its rewrites, add `{off}`. "
        f"To have a language model write them, add `{other} --set gate=terms`."
    )
