"""A length of time in a few characters."""


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes >= 90:
        return f"{minutes / 60:.1f} h"
    return f"{minutes} min" if seconds >= 90 else f"{seconds:.0f} s"
