"""The word lists that stand in for a part-of-speech tagger. All entries are lower case."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DEFINITE = _words("the this these those that my our their its his her your")
DETERMINERS = DEFINITE | {"a", "an"}
QUANTIFIERS = _words("""
    no every each all some any both most many few several none only even one other another such
""")
SUBJECT_PRONOUNS = _words("i we you he she it they")
OBJECT_PRONOUNS = _words("me us him them myself itself mine")
STANDALONE_SUBJECTS = _words("this that these those there everything everyone nothing")
PREPOSITIONS = _words("""
    of in on at for with from to by about after before during without over under into around like as than
    despite through between since out up off upon per
""")
COORDINATORS = _words("and but or so yet nor")
SUBORDINATORS = _words("""
    if when whenever while although though because unless until once whereas whether where which who whom
    whose what how why that since after before as cause
""")
NEGATIONS = _words("not no never nothing none neither nor hardly barely without")

COPULAS = _words("is are was were am isn't aren't wasn't weren't")
MODALS = _words("""
    can could will would should must may might cannot can't couldn't won't wouldn't shouldn't cant wont
""")
HAVE_AND_DO = _words("has have had does do did hasn't haven't hadn't doesn't don't didn't doesnt dont didnt")
AUXILIARIES = COPULAS | MODALS | HAVE_AND_DO
PLURAL_VERBS = _words("are were aren't weren't have haven't do don't dont")
SINGULAR_VERBS = _words("is was isn't wasn't has hasn't does doesn't doesnt")
VERBS_IN_S = _words("""
    works looks feels seems sounds tastes runs lasts makes gets comes goes takes keeps sucks rocks offers
    serves provides performs boots starts charges loads stays needs gives appears becomes remains holds
    handles fits freezes crashes stops turns shuts dies fails lacks allows helps leaves tends shines
    delivers meets exceeds weighs responds drains loves likes uses says shows opens plays lags deserves
    loses flashes flickers heats connects disconnects wobbles clicks sticks adds varies requires beats
""")
PAST_VERBS = _words("""
    worked looked felt seemed sounded tasted ran lasted made got came went took kept sucked offered served
    provided performed started stayed needed gave appeared became remained held froze crashed stopped turned
    died failed lacked broke arrived began left exceeded forgot told asked said brought loved liked enjoyed
    hated ordered tried bought purchased received returned found thought wanted decided used ate expected
    knew saw paid noticed called waited sat sent spent
""")
# After a thing, these more often open a modifier: "the bread served here".
PARTICIPLES = _words("made served offered provided ordered bought purchased received used found sent called")
BASE_VERBS = _words("""
    work look feel seem sound taste run last make get come go take keep suck love like enjoy hate recommend
    think want need use find know wish hope guess believe prefer appreciate suggest dislike adore expect try
    eat say
""")
LIKING_VERBS = _words("""
    love loved loves like liked likes enjoy enjoyed hate hated recommend recommended adore adored dislike
    disliked appreciate appreciated loving enjoying liking
""")
# A clause that follows one of these may be its complement.
REPORTING_VERBS = _words("""
    think thought said say says found find know knew believe guess hope wish feel felt told noticed heard
    sure seems
""")
IMPERATIVES = _words("""
    try go get avoid skip stay buy do don't dont be keep save order make check please give look stick take
    let ask bring enjoy add note beware come have
""")

DEGREE_ADVERBS = _words("""
    very really so too quite pretty extremely super rather fairly somewhat slightly incredibly absolutely
    truly totally simply highly amazingly surprisingly consistently relatively reasonably exceptionally
    remarkably completely utterly terribly ridiculously thoroughly perfectly insanely overly
""")
ADVERBS = DEGREE_ADVERBS | _words("""
    also just always never still actually definitely often usually sometimes even already now certainly
    especially particularly strongly personally finally only generally probably ever
""")
# Words that may precede the subject of a sentence.
CONNECTIVES = _words("""
    and but so also however overall plus yet then now otherwise unfortunately fortunately luckily sadly
    honestly furthermore finally first second lastly anyway well yes oh besides additionally again still
    sometimes frankly seriously basically
""")

ADJECTIVES = _words("""
    great good nice fast excellent amazing perfect easy fantastic bad fine friendly slow decent light solid
    ok okay fresh awesome awsome tasty cheap rude lightweight small disappointing quick overpriced huge poor
    bland low terrific cool outstanding quiet warm cute simple large fun romantic thin prompt pricey
    exceptional sturdy authentic high pleasant dry clean annoying cozy average disgusting oily bright hard
    snappy long noisy tiny yummy soggy big phenomenal superb loud slim sleek relaxed professional short
    weird smooth clear lousy interesting cold casual mediocre spectacular unique sweet delish cramped
    delicate spicy faulty sharp incompetent intimate relaxing charming lovely heavy compact flimsy dead
    difficult functional crisp accurate unpleasant gigantic greasy divine brilliant magnificent efficient
    elegant refreshing awkward fair satisfying stunning weak convenient inconvenient overrated speedy salty
    unfriendly soothing pathetic tender moderate quaint consistent inconsistent crowded robust ordinary
    arrogant frustrating ideal clunky firm confusing gross calm kind overcooked undercooked overdone spotty
    stylish chic stale thick horrific hip lively bitter boring messy skimpy soft crispy watery fragile bulky
    strong zippy adequate sluggish glitchy dirty neat wonky clicky fancy dark nasty horrid costly creamy
    heavenly wobbly hot dull dim tinny buggy laggy junky rich polite vibrant vivid handy lame smart limited
    unhygienic accommodating accomodating trendy sloppy stiff loose blurry top-notch
""")
ADJECTIVE_ENDINGS = ("ous", "ful", "less", "ive", "able", "ible")
# Adjectives said of the reviewer, where the others are said of the aspect.
FEELINGS = _words("""
    happy unhappy pleased satisfied unsatisfied dissatisfied disappointed dissappointed impressed
    unimpressed thrilled amazed excited upset frustrated delighted glad
""")

PEOPLE = _words("""
    staff waitstaff waiter waitress hostess host server manager owner chef bartender people guy crowd dj
    proprietor employee
""")
SINGULARS_IN_S = _words("""
    os chromeos ios bios asus chassis lens hummus octopus asparagus windows gps wireless couscous
""")
COUNT_NOUNS = _words("""
    laptop chromebook computer machine product device unit item notebook tablet place restaurant spot
    purchase buy deal meal experience pc
""")
_OTHER_NOUNS = _words("""
    food service screen keyboard battery life pizza atmosphere display quality sushi trackpad decor menu
    speaker dish dishes app pad track touch support touchpad touchscreen fish roll bagel ambience ambiance
    key dessert processor list system wine drink design drive wifi button memory charger ram ssd sound salad
    seating portion rice sauce ingredient hardware port case resolution sandwich sandwiches chicken bar
    delivery dumpling build cpu storage software specs card monitor beer room crust time vibe music setting
    volume fan cord soup selection cuisine location view appetizer body performance graphics stylus mouse
    webcam speed audio camera power price value size weight shipping customer tech boot color microphone
    hinge backlight management wait steak pasta bread seafood cheese dinner lunch picture video charging
    setup construction sensor keypad mousepad
""")
NOUNS = PEOPLE | COUNT_NOUNS | _OTHER_NOUNS

FUNCTION_WORDS = frozenset[str]().union(
    DETERMINERS,
    QUANTIFIERS,
    SUBJECT_PRONOUNS,
    OBJECT_PRONOUNS,
    STANDALONE_SUBJECTS,
    PREPOSITIONS,
    COORDINATORS,
    SUBORDINATORS,
    NEGATIONS,
    AUXILIARIES,
    ADVERBS,
    CONNECTIVES,
    ("be", "been", "being", "here", "anything", "something", "anyone", "more", "much", "far", "way"),
)
VERBS = VERBS_IN_S | PAST_VERBS | BASE_VERBS

# Only the mends read the lists below. A change to a list above changes the output of version 1.
BRANDS = _words("""
    acer adobe amazon android apple asus chrome chromeos dell google hp intel lenovo linux mac macos microsoft
    msi netflix nvidia samsung toshiba windows
""")
VIEWS = _words("think feel find believe wish hope guess prefer suggest want agree imagine wait")
# "I admit , the tea is cold" is one clause, not two.
PREFACES = _words("admit confess mean swear see sorry honest")
# After "'s", these call for "has".
BARE_PARTICIPLES = _words("run let put quit cost shut lost held left")
# Common first words of a sentence that `is_known` does not know.
OPENERS = _words("""
    anybody everybody nobody somebody someone two three four five right last next maybe perhaps best worst
    better worse less thanks thank lots plenty
""")


def is_adjective(word: str) -> bool:
    """Whether the word is an adjective that can stand both before a noun and after "is"."""
    if word in ADJECTIVES:
        return True
    lookalikes = ("vegetable", "previous", "various", "numerous", "receive", "convertible", "regardless")
    return len(word) > 5 and word.endswith(ADJECTIVE_ENDINGS) and word not in (*lookalikes, "unless")


def is_noun(word: str) -> bool:
    """Whether the word is a listed common noun or its plural."""
    return word in NOUNS or word.removesuffix("s") in NOUNS


def is_plural(noun: str) -> bool:
    """Whether the noun takes "are"."""
    return noun == "people" or (noun.endswith("s") and not noun.endswith("ss") and noun not in SINGULARS_IN_S)


def is_known(word: str) -> bool:
    """Whether the word is surely not a name, so that its capital is owed to its position alone."""
    lists = (FUNCTION_WORDS, VERBS, IMPERATIVES, FEELINGS, LIKING_VERBS)
    return any(word in words for words in lists) or is_adjective(word) or is_noun(word)
