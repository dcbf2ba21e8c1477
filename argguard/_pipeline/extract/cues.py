"""The one table of words. A word may refuse a value or a call, and never accepts or chooses one."""

import re

# The noun, which corrects by itself where it is a label: "Correction:".
_CORRECTION_NOUN = r"correction\b|korrektur|corrección|correção|исправлени\w|更正|訂正"
# These words have no use but to admit a slip.
_ADMITS_SLIP = r"oops|whoops|my (?:bad|mistake)"
# Between a key and a value, these words do what a colon does: "count should be 6".
SHOULD_BE = r"should (?:be|have been)"
# After a value, these words show that the key is only described: "1 to 10", "true if it is late".
TO_NUMBER = r" to \d"
ON_CONDITION = r"[`*]*+ (?:if|when) "
# "Actually, use this:", "Wait, no." But "That should be enough" and "wait for it" correct nothing.
_CORRECTION = (
    rf"\b(?:I meant|corrected\b|{_ADMITS_SLIP}|sorry\b(?! for| to)"
    r"|actually\b|wait ?[,.!…—-]|(?:make|scratch|ignore|disregard) (?:that|the above)"
    r"|let me fix that|on second thought"
    r"|(?:that|this|it)(?:'s| is| was) (?:wrong|incorrect|not right)|no, (?:use|make|send|try)"
    rf"|{SHOULD_BE}(?=[: ]*+(?:[\d\"'`]|$)))"
    rf"|(?<![a-z])(?:{_CORRECTION_NOUN})|不对"
)
_CORRECTS = re.compile(_CORRECTION, re.I | re.M)
# "Correction:", "Oops,", "Wait, no.", "Sorry, I meant": these take back what came before, even if
# nothing readable takes its place. They must start a sentence, and "actually" or "sorry" is not
# enough unless the sentence says what is right: "Wait, the count should be 4."
_RETRACTS = re.compile(
    r"(?:[\n}\]>`]|[.!}\]>`] )\*{0,2}+(?:wait, no[,.!]"
    rf"|(?:wait|sorry|actually)[,.!] (?:make that|(?:[^\s.]++ ){{1,4}}?{SHOULD_BE})\b"
    r"|(?:(?:wait|sorry|actually|hmm|no)[,.!] )?+"
    rf"(?:(?:{_CORRECTION_NOUN})\**+ ?[:：]|I meant\b|(?:{_ADMITS_SLIP})\b"
    r"|(?:scratch|ignore|disregard) (?:that|the above)[.,:!]"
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
# "I already ran this:", as the last words before a call. "I ran into an error:" reports none.
_REPORTS = re.compile(
    r"\bI(?: have|'ve)? (?:just |already )?(?:ran(?! into)|called|executed)\b[^.\n]{0,40}+\s*+\Z"
)
# As the last words before a value or a call, each of these says that it is only shown.
_EXAMPLE_WORDS = (
    *("for example", "for instance", "e.g.", "an example"),
    *(" i ran", " i called", " i executed"),
    *("zum beispiel", "par exemple", "por ejemplo", "por exemplo", "ad esempio", "например"),
    *("例如", "例えば", "예를 들어"),
)
# "Here is an example of the format:", as the last sentence.
_PRESENTS_EXAMPLE = re.compile(r"[Hh]ere(?:['’]s| is) an example [^.,;\n]++[.\s]*+\Z")
# A last line or sentence that only labels an example: "Example tool call:", "## Beispiel 2".
_EXAMPLE_LABEL = re.compile(
    r"(?:[\n。]|[.!?] )[-#*> \t]*+(?:example|sample(?= (?:call|request|response|output))"
    r"|beispiel|exemple|ejemplo|exemplo|esempio|пример|示例|例|예시)"
    r"(?: ?\d++|(?: \w++){0,2}+)(?: \([^()\n]*+\))?\Z",
    re.I,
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
    last_words = ("\n" + prose).rstrip(" \xa0\t\r\n:：,，*`")[-40:]
    if last_words.lower().replace("\n", " ").replace("*", " ").endswith(_EXAMPLE_WORDS):
        return True
    return _EXAMPLE_LABEL.search(last_words) is not None


def presents_example(prose: str) -> bool:
    """Whether the last sentence offers an example. Some models word a call that they mean so."""
    return " an example " in prose and _PRESENTS_EXAMPLE.search(prose) is not None
