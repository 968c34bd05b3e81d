"""What recall knows of English. Words of other languages match as they are written."""

try:
    from Stemmer import Stemmer
except ImportError:  # It has no build for the newest Pythons. This is the same algorithm, in Python.
    from snowballstemmer import stemmer as Stemmer

STOP_WORDS = frozenset(
    """
    a about above according actually after again against ago all along already also although am an and
    another any anybody anyone anything are aren around as at be because been before being below between
    both but by can cannot could couldn d did didn do does doesn doing don done down during each either else
    ever every few for from further get gets getting got had hadn has hasn have haven having he her here
    hers herself him himself his how i if in into is isn it its itself just kind kinds ll m many may me
    merely might mine more most much must my myself no nor not now of off on once only onto or other our
    ours ourselves out over own please re really s same shall she should shouldn so some somebody somehow
    someone something sort such t than that the their theirs them themselves then there these they thing
    things this those though through to too under until up upon us ve very was wasn we were weren what
    whatever when where whether which while who whom whose why will with within without would wouldn yes yet
    you your yours yourself yourselves
    """.split()  # noqa: SIM905
)
# They tell that a question is about the past, and not what about.
ASKING_WORDS = frozenset(
    """
    ask asked describe described discuss discussed earlier happen happened happens hello hey hi know lately
    likely mention mentioned ok okay previously recall recently remember remind said say says talk talked
    tell thank thanks told
    """.split()  # noqa: SIM905
)
# They fit any topic, so they count for less.
VAGUE_WORDS = frozenset(
    """
    chat conversation explain fix give go going good help last leave left like look make mean need new
    previous problem propose proposed recap see session solve suggest suggested summarise summarize summary
    take time try use used using want way work worked working wrong
    """.split()  # noqa: SIM905
)

# Forms that no stemmer joins.
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children kid kids, choose chose chosen, come came, draw drew drawn,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
    fight fought, find found, fly flew flown, forget forgot forgotten, freeze froze frozen, give gave given,
    go goes went gone, grow grew grown, hang hung, hear heard, hide hid hidden, hold held, index indices,
    keep kept, lead led, learn learnt, leave left, lose lost, make made, man men, mean meant, meet met,
    pay paid, person people, ride rode ridden, run ran, see saw seen, sell sold, send sent, shoot shot,
    show shown, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood,
    steal stole stolen, stick stuck, swim swam, take took taken, teach taught, think thought,
    throw threw thrown, understand understood, wake woke, wear wore worn, win won, woman women,
    write wrote written, fail failure"""
_GROUPS = [group.split() for group in _IRREGULAR.split(",")]
_RELATIVES = {word: group for group in _GROUPS for word in group}


def stems(words: list[str]) -> list[str]:
    # A stemmer has state, so threads cannot share one.
    found: list[str] = Stemmer("english").stemWords(words)
    return found


def relatives(word: str, stem: str) -> list[str]:
    return _RELATIVES.get(word) or _RELATIVES.get(stem) or [word]
