"""What a teacher says around its rewrite: preambles, labels, notes, refusals and markup."""

import re

_LABELS = (
    "sentence|version|variant|output|answer|result|response|text|note|explanation|assistant|candidate|option"
    r"|harden\w*|normali[sz]\w+|simplified|contrastive|inver\w+|embedd\w+|cleft|adversarial|original|revised"
)
_SIGNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(re-?writ(e|es|ten|ing)|rephras\w+|paraphras\w+|reworded)\b",
        rf"(^|[.!?(\[] ?)([\w']+ ){{0,6}}({_LABELS})s?( \w+)? ?[:\uff1a]",
        r"\b(the|this|your) (original|given|input|source|new|revised) (sentence|text)\b",
        r"^here (it is|you are) ?[:.!,]|^here ?(is|'s) (the|my|your|an?) (\w+ )?(sentence|version|text|answer)\b",
        r"\b(aspect|opinion|keep) terms?\b|\bi (have )?(kept|preserved|retained) (all )?(the|your) (\w+ )?terms\b",
        r"^(sure|certainly|of course|okay|absolutely|understood|got it|here you go)( thing)? ?([!:.]|, here\b)",
        r"\b(as an ai|language model|hope (this|that) helps|let me know if|as requested)\b",
        r"\bi ?(cannot|can ?not|can ?'t|ca n't|am unable to|'m unable to) (assist|comply|fulfil+|help with)\b",
        r"^(\d+ ?[.)]|[-*\u2022>]|#+) ",
        r"^[\"\u201c'].*[\"\u201d']$",
        r"```|\*\*|[{}]|</?\w+>|<\|\w+\|>|\[\w+\]|->|\u2192",
    )
]


def has_chatter(source: str, text: str) -> bool:
    return any(sign.search(text) and not sign.search(source) for sign in _SIGNS)
