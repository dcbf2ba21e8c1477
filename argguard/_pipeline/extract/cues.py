"""The one table of words. A word may refuse a value or a call, and never accepts or chooses one."""

import re

# "Actually, use this:", "Wait, no." But "That should be enough" and "wait for it" correct nothing.
_CORRECTION = (
    r"\b(?:I meant|correction\b|corrected\b|oops|whoops|sorry\b(?! for| to)|my (?:bad|mistake)"
    r"|actually\b|wait ?[,.!…—-]|(?:make|scratch|ignore|disregard) (?:that|the above)"
    r"|let me fix that|on second thought"
    r"|(?:that|this|it)(?:'s| is| was) (?:wrong|incorrect|not right)|no, (?:use|make|send|try)"
    r"|should (?:be|have been)(?=[: ]*+(?:[\d\"'`]|$))|korrektur|corrección|correção)"
    r"|更正|不对|訂正|исправлени"
)
_CORRECTS = re.compile(_CORRECTION, re.I | re.M)
# "Correction:", "Wait, no.", "Sorry, I meant": these take back what came before, even if nothing
# readable takes its place. They must start a sentence, and "actually" or "sorry" is not enough.
_RETRACTS = re.compile(
    r"(?:[\n}\]>`]|[.!}\]>`] )\*{0,2}+(?:wait, no[,.!]"
    r"|(?:(?:wait|sorry|oops|actually|hmm|no)[,.!] )?+"
    r"(?:correction\**+:|I meant\b|(?:scratch|ignore|disregard) (?:that|the above)[.,:!]"
    r"|(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not right)[.,:!]))",
    re.I,
)
# "Final answer:" or a correction, as the last words before a bracket or a fence.
_ANNOUNCES_ANOTHER = re.compile(
    rf"(?:{_CORRECTION}|\b(?:(?:final(?: answer| call| version)?|answer|revised|fixed)[* ]{{0,3}}:"
    r"|(?:answer is|instead|wait)\b))[^.!?]{0,60}+[.!]?\s*+\Z",
    re.I,
)
# "or", "Otherwise:", "Option 2" at the start of a sentence, and "instead" anywhere.
_OFFERS_ALTERNATIVE = re.compile(
    r"(?:^|[\n.`])[\s,*`#]*+(?:or|alternatively|otherwise|option [2b])\b|\binstead", re.I
)
# "I already ran this:", as the last words before a call.
_REPORTS = re.compile(
    r"\bI(?: have|'ve)? (?:just |already )?(?:ran|called|executed)\b[^.\n]{0,40}+\s*+\Z"
)
# As the last words before a value or a call, each of these says that it is only shown.
_EXAMPLE_WORDS = (
    *("for example", "for instance", "e.g.", "an example", "\nexample"),
    *("i ran", "i called", "i executed"),
    *("zum beispiel", "par exemple", "por ejemplo", "por exemplo", "ad esempio", "например"),
    *("例如", "例えば", "예를 들어"),
)


def corrects(prose: str) -> bool:
    """Whether these words take back what came before them."""
    return _CORRECTS.search(prose) is not None


def retracts(text: str, start: int) -> bool:
    """Whether the words from `start` on take back the value or call that ends there."""
    return _RETRACTS.search(text, start - 1) is not None


def announces_another(prose: str) -> bool:
    """Whether these words end by announcing a value that replaces an earlier one."""
    return _ANNOUNCES_ANOTHER.search(prose[-100:]) is not None


def offers_alternative(prose: str) -> bool:
    """Whether these words make a choice of what stands before and after them."""
    return _OFFERS_ALTERNATIVE.search(prose) is not None


def reports_past_call(prose: str) -> bool:
    """Whether these words end by saying that what follows has been done already."""
    return _REPORTS.search(prose[-100:]) is not None


def introduces_example(prose: str) -> bool:
    """Whether these words end by saying that what follows is only shown."""
    last_words = ("\n" + prose).rstrip(" \t\r\n:：,，*`")[-20:]
    return last_words.lower().endswith(_EXAMPLE_WORDS)
