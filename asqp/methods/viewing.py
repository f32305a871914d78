"""What MvP and DOT share: the markers of one or more orders follow the sentence."""

from asqp.config.settings import Settings
from asqp.errors import InputError
from asqp.methods.prompting import PromptingMethod
from asqp.targets.orders import BASELINES
from asqp.targets.templates import Template
from asqp.targets.views import LETTERS


class ViewingMethod(PromptingMethod):
    def template(self) -> Template:
        return LETTERS

    @classmethod
    def check_cell(cls, settings: Settings) -> None:
        if settings.order in BASELINES:
            raise InputError(
                f"{settings.method} prompts with the markers of an order, and {settings.order} has none. "
                f"Give {settings.order} to the method generate alone, or exclude the cell."
            )
