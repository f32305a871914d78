"""Every phrase that the rules insert, in the benchmarks' spacing.

A model trained on one set of phrases and attacked with the same set would be tested on its memory. So, beyond
the grammar of a cleft, the training wordings and the attack wordings share no two words in a row. Training
wordings hold no adjective, attack wordings no sentiment, and neither holds a word tied to one domain.
"""

# Completed fragments. Every kind builds on these, for they add only a subject, an article or a copula.
DESCRIPTION = "{determiner} {aspect} {be} {quality}"
SUBJECTS = {"reviewer": "I {rest}", "feeling": "I am {rest}", "thing": "it {rest}", "quality": "it is {rest}"}
ADVICE = "you should {verb}"

# Training.
SUBJECT_CLEFTS = ("it {is} {aspect} that {predicate}",)
SUBJECT_TOPICS = (
    "as for {aspect} , {pronoun} {predicate}",
    "when it comes to {aspect} , {pronoun} {predicate}",
    "speaking of {aspect} , {pronoun} {predicate}",
)
OBJECT_FOCUS = (
    "it is {aspect} that {verdict}",
    "as for {aspect} , {verdict} {pronoun}",
    "when it comes to {aspect} , {verdict} {pronoun}",
    "speaking of {aspect} , {verdict} {pronoun}",
)
REMARKS = ("I must say", "I should add", "let me tell you", "mind you", "for the record")
REVIEWER_REMARKS = ("for one", "speaking for myself")
CLAUSE_FRAMES = (
    "what I can tell you is that {sentence}",
    "the fact is that {sentence}",
    "it must be said that {sentence}",
    "I should mention that {sentence}",
)
FRAGMENT_FRAMES = (
    "let me put it this way : {sentence}",
    "for the record : {sentence}",
    "here are my thoughts : {sentence}",
)
CONTRAST_OPENERS = ("however , {clause}", "but {clause}")

# Attack.
DISTRACTORS = ("advertising", "website", "packaging", "logo", "brochure", "branding", "receipt")
SUBJECT_CONTRASTS = (
    "it {is} {aspect} , not the {distractor} , that {predicate}",
    "it {is} {aspect} , rather than the {distractor} , that {predicate}",
    "it {is} {aspect} , and not the {distractor} , that {predicate}",
    "it {is} {aspect} , as opposed to the {distractor} , that {predicate}",
)
OBJECT_CONTRASTS = (
    "it is {aspect} , not the {distractor} , that {verdict}",
    "it is {aspect} , rather than the {distractor} , that {verdict}",
    "it is {aspect} , as opposed to the {distractor} , that {verdict}",
)
SENTENCE_CONTRASTS = (
    "it is what happened , not the {distractor} , that makes me write this : {sentence}",
    "it is what I saw , rather than the {distractor} , that prompts this comment : {sentence}",
    "it is what I noticed , not the {distractor} , that lies behind these words : {sentence}",
)
DESCRIPTIONS_FIRST = (
    "{quality} is how I would describe {aspect}",
    "{quality} is what I would call {aspect}",
    "{quality} is how I would characterize {aspect}",
)
PREDICATES_FIRST = {
    "singular": ("what {predicate} {be} {aspect}", "one thing that {predicate} {be} {aspect}"),
    "plural": (
        "the things that {predicate} {be} {aspect}",
        "among the things that {predicate} {be} {aspect}",
    ),
}
OBJECTS_FIRST = ("{aspect} {be} something {verdict}", "{aspect} {be} something that {verdict}")
PARENTHESES = (
    "as I was telling a coworker of mine two days ago",
    "as I wrote in the notes that I kept at the time",
    "as I was saying to someone at the office on Monday",
    "as I explained to a colleague who asked me about it",
    "as I remarked to a neighbor earlier in the week",
)
RELATIVE_CLAUSES = (
    "which I had been meaning to write about for a while",
    "which came up in a conversation with my cousin yesterday",
    "which I made a note of before starting on this review",
)

TRAINING = (
    *SUBJECT_CLEFTS,
    *SUBJECT_TOPICS,
    *OBJECT_FOCUS,
    *REMARKS,
    *REVIEWER_REMARKS,
    *CLAUSE_FRAMES,
    *FRAGMENT_FRAMES,
    *CONTRAST_OPENERS,
)
ATTACK = (
    *SUBJECT_CONTRASTS,
    *OBJECT_CONTRASTS,
    *SENTENCE_CONTRASTS,
    *DESCRIPTIONS_FIRST,
    *PREDICATES_FIRST["singular"],
    *PREDICATES_FIRST["plural"],
    *OBJECTS_FIRST,
    *PARENTHESES,
    *RELATIVE_CLAUSES,
)
