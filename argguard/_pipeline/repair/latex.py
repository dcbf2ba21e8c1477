r"""LaTeX that a model wrote into a JSON string without doubling its backslashes.

`\frac`, `\times` and `\neq` start with one of JSON's own escapes, so a parser reads them as a
control character and the rest of a word. One table of commands serves both the repair of a
string that is not valid JSON and the check of one that is. `backslashes.py` decides when each
applies.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable

from argguard._pipeline.strict.string_search import IfSign

# These leave no word behind once their first letter is read as an escape: "imes", "abla".
_UNMISTAKABLE = """
    backslash bar because begin beta bf big bigcap bigcup bigg bigl bigoplus bigr binom
    blacksquare bmod boldsymbol bot boxed breve bullet fbox flat footnote forall frac frak frown
    nabla newcommand newline newpage nexists ngeq ngtr nleftarrow nleq noindent nolimits nonumber
    normalsize notin nrightarrow nsubseteq nsupseteq
    rangle rbrace rbrack rceil ref renewcommand rfloor rho right rightarrow rightharpoonup
    rightleftharpoons rm root rtimes rule rvert rVert
    tbinom textbackslash textbf textcircled textcolor textdegree textdollar textit textnormal
    textrm textsc textsf textsl textstyle textsubscript textsuperscript texttt textup toprule
    tfrac therefore theta thickapprox thinspace tilde times triangle triangledown triangleleft
    triangleq triangleright twoheadrightarrow
"""
# What these leave can start a line of code or a cell of a table: "mid", "ext", "op".
_MISTAKABLE = """
    natural ncong nearrow nequiv neq nless nmid norm not notag nparallel nsim nsubset nwarrow
    rank tag tan tanh text tiny title to top tr tt
"""
# A line break and a variable, as in "\nu = 3", is as likely as the command.
_SHORT = "ne neg ni nu"
# JSON has no escape for these, so they matter only as a sign that a string is LaTeX.
_OTHERS = """
    alpha gamma delta epsilon varepsilon zeta eta vartheta iota kappa lambda mu xi pi sigma tau
    upsilon phi varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega
    sin cos cot sec csc arcsin arccos arctan sinh cosh log ln lg exp lim max min sup inf det deg
    dim gcd lcm arg mod pmod sum prod int iint oint partial sqrt cbrt dfrac cfrac dbinom choose
    cdot cdots ldots dots dotsb dotsc dotsm vdots ddots div pm mp ast star circ oplus otimes
    le leq leqslant ge geq geqslant ll gg lt gt approx equiv sim simeq cong propto mid parallel
    perp in subset subseteq supset supseteq cup cap setminus emptyset varnothing infty exists
    land lor lnot wedge vee implies iff mapsto gets leftarrow Leftarrow Rightarrow leftrightarrow
    Leftrightarrow longrightarrow Longrightarrow uparrow downarrow left Big Bigg langle lceil
    lfloor lvert vert angle measuredangle square degree prime ell hbar Re Im quad qquad hspace
    vspace phantom hphantom end hline item section subsection label cite emph usepackage
    documentclass mathbb mathbf mathcal mathrm mathit mathfrak mathsf cal operatorname mbox
    displaystyle limits overline underline overbrace underbrace overrightarrow overset underset
    stackrel vec hat widehat widetilde dot ddot cancel color
"""
_SURE, _LIKELY, _DOUBTFUL = (
    frozenset(part.split()) for part in (_UNMISTAKABLE, _MISTAKABLE, _SHORT)
)
COMMANDS = _SURE | _LIKELY | _DOUBTFUL | frozenset(_OTHERS.split())

# A string that is not valid JSON

# `$x$`, `$$x$$`, `\(x\)` or `\[x\]`. The dollars of `$5 or $6` and of `$a=$b` are no pair.
_MATHS = re.compile(
    r"\$\$[^$]{1,400}+\$\$|(?<![\w$])\$(?![ {(])[^$]{1,400}+(?<! )\$(?![\w{(])"
    r"|\\\((?:[^\\]|\\(?![()])){1,400}+\\\)|\\\[(?:[^\\]|\\\\\[|\\(?![\[\]])){1,400}+\\\]"
)
# A backslash with the word or the character after it: `\frac`, `\\`, `\(`.
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[A-Za-z]++|.)", re.S)
# A word that stands as a command would, and not as a folder does in `src\log\new.txt`.
_FREE_WORD = re.compile(r"\\(?<![A-Za-z]{2}\\)(?<![.:%\\]\\)([A-Za-z]{2,}+)(?!\\[a-z]|\.[a-z])")
# `Let \(x\) be`, `costs \$5`: marks of LaTeX where a word could start, unlike sed's `s/\(x\)/`.
_MARK_IN_PROSE = re.compile(
    r"(?:\A|(?<=[\s(*\x80-\uffff])|(?<=\\n))"
    r"(?:\\\((?=.{1,400}?\\\))|\\\[(?=.{1,400}?\\\])"
    r"|\$[^$\\]{0,200}+\\[^nrt\"][^$]{0,200}+\$)",
    re.S,
)
# `\d`, `\w+`, `\.`: an escape of regular expressions, which LaTeX in a reply does not have.
_REGEX_ESCAPE = re.compile(r"[dDwWsS.*+?^/']|x[0-9a-fA-F]{2}")
# What a doubled backslash may stand before and still be one: `\\(`, `\\%`, but not `\\[2pt]`.
_AFTER_ESCAPED_BACKSLASH = re.compile(r"[(){}\]%$,;!]|\[(?![\d.]++[a-z]{2}\])|([A-Za-z]++)")
# `\begin{pmatrix}` with one backslash: its rows end in `\\`, which is then two backslashes.
_UNESCAPED_ENVIRONMENT = re.compile(r"(?<!\\)\\(?:begin|end)\{")
# `\n` before anything but a command that starts with n.
_LINE_BREAK = re.compile(r"\\n(?![a-z])|\n")


def is_latex(body: str) -> bool:
    """Whether the text between two quotes shows itself to be LaTeX."""
    if any(_REGEX_ESCAPE.fullmatch(escape) for escape in set(_ESCAPE.findall(body))):
        return False
    if any(word in COMMANDS and word not in _DOUBTFUL for word in _FREE_WORD.findall(body)):
        return True
    return (" " in body or not body.isascii()) and _MARK_IN_PROSE.search(body) is not None


def escaped(body: str, path_start: int) -> str | None:
    """`body` with LaTeX's backslashes doubled, or None if one of them has two readings.

    From the offset `path_start` on, a backslash may be that of a path.
    """
    pieces = _ESCAPE.split(body)
    has_rows = "\\\\" in body and _UNESCAPED_ENVIRONMENT.search(body) is not None
    maths = _Maths(body)
    offset = 0
    for index in range(1, len(pieces), 2):
        offset += len(pieces[index - 1])
        word = pieces[index]
        if word == "\\":
            is_latex_own = None if has_rows or not _escapes_a_backslash(body, offset) else False
        else:
            is_latex_own = _is_command(word, body, offset, maths)
        if is_latex_own is None:
            return None
        if len(word) > 1:
            if is_latex_own and word not in COMMANDS:
                path_start = min(path_start, offset)  # It may be a folder, as in `work\plots`.
            may_be_folder = offset >= path_start and word[0] == "n" and word[1].islower()
            if may_be_folder and not is_latex_own:
                return None  # The `\new` of `C:\Users\new`, or a line that starts with "ew".
        pieces[index] = ("\\\\" if is_latex_own else "\\") + word
        offset += len(word) + 1
    return "".join(pieces)


def _escapes_a_backslash(body: str, offset: int) -> bool:
    r"""Whether the `\\` here is JSON for one backslash, rather than LaTeX's end of a line."""
    if body.startswith("\\\\", offset + 2) or body.endswith("\\\\", 0, offset):
        return True
    after = _AFTER_ESCAPED_BACKSLASH.match(body, offset + 2)
    return after is not None and (after[1] is None or after[1] in COMMANDS)


def _is_command(word: str, body: str, offset: int, maths: "_Maths") -> bool | None:
    """True for LaTeX's own backslash, False for an escape of JSON, and None if it is unclear."""
    if word in _DOUBTFUL:
        return maths.holds_on_one_line(offset) or None
    if word in _LIKELY and body.startswith(" =", offset + len(word) + 1):
        return None  # `\nmid = 3` may be a line of code.
    if word in COMMANDS:
        return True
    if word[0] == "u":
        is_character = len(word) == 5 and not word[1:].strip("0123456789abcdefABCDEF")
        return False if is_character else len(word) > 2 or None
    if (
        word == '"'
        and body[offset - 1 : offset].isalpha()
        and body[offset + 2 : offset + 3].isalpha()
    ):
        return None  # The umlaut of `Schr\"odinger`, or a quotation mark.
    if word[0] not in 'nrt"':
        return True
    if not word[1:2].islower():
        return False
    # A command that the table lacks, or a line that starts in lower case.
    takes_argument = len(word) > 2 and body.startswith("{", offset + len(word) + 1)
    is_line_break = word[0] == "n" and not takes_argument and not maths.holds_on_one_line(offset)
    return False if is_line_break else None


class _Maths:
    """The stretches of maths in one string, found once and only if asked for."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._edges: list[int] | None = None

    def holds_on_one_line(self, offset: int) -> bool:
        """Whether maths surrounds the escape at `offset`, and has no line break besides it."""
        text = self._text
        if self._edges is None:
            self._edges = [edge for maths in _MATHS.finditer(text) for edge in maths.span()]
        index = bisect_right(self._edges, offset)
        if not index % 2:
            return False
        start, end = self._edges[index - 1 : index + 1]
        breaks = (found.start() for found in _LINE_BREAK.finditer(text, start, end))
        return all(at == offset for at in breaks)


# A string that is valid JSON
#
# These patterns are for a `StringSearch`. They see the decoded string, in which `\t` is a tab.

_CONTROLS = {"b": r"\x08", "f": r"\f", "n": r"\n", "r": r"\r", "t": r"\t"}


def _decoded(commands: Iterable[str], first_letters: str = "nrt") -> str:
    r"""A pattern for what a parser makes of these commands: a tab and "imes" for `\times`."""
    names = sorted(name for name in commands if name[0] in first_letters)
    return "(?:" + "|".join(_CONTROLS[name[0]] + name[1:] for name in names) + ")"


_WORD_ENDS = "(?:[^A-Za-z]|$)"
_ANY = _decoded(COMMANDS)
# No text has a backspace or a form feed before such a word.
ALWAYS_A_COMMAND = _decoded(COMMANDS, "bf") + _WORD_ENDS

# What follows a relation: ` 0`, `\pi`, `2` or ` x`. But `eq2 = 1` and `to x = 1` are lines of code.
_NO_ASSIGNMENT = r"$| +(?:$|[^ =])"
_OPERAND = (
    rf"(?: +[0-9]| *(?:-[0-9]|\\)|[0-9]+(?:[^0-9 =]|{_NO_ASSIGNMENT})"
    rf"| +[A-Za-z](?:[^\w =]|{_NO_ASSIGNMENT}))"
)
_SPACED_RELATION = rf" (?:\neg?|\nmid|\to){_OPERAND}"
_WITH_ARGUMENT = _decoded(COMMANDS - {"to", "tr", "tt"}, "t") + r"\{"
# Each of these is used as only the command is, so no maths need be marked around it.
_USES = (
    _decoded(_SURE, "rt") + _WORD_ENDS,  # `2 \times 3`
    # `\nabla f`, but not the line `abla = 1`. A line of prose may start with "exists a".
    _decoded(_SURE - {"nexists"}, "n") + r"(?: [A-Za-z0-9]|_?\{|[\\^])",
    rf"\neq{_OPERAND}",  # `x \neq 0`
    rf"^\neg{_OPERAND}",
    IfSign(_SPACED_RELATION, [rf"[^\s]{_SPACED_RELATION}"]),  # `A \to B`, but not in an indent.
    IfSign(_WITH_ARGUMENT, [rf"(?:^|[^\n\t]){_WITH_ARGUMENT}"]),  # `5 \text{cm}`
    r"\tanh?\(|\not\\|\tau[_^]|\^\{?\top" + _WORD_ENDS,  # `\tan(x)`, `A^\top`
)

# These cross no line break but that of another command.
_BETWEEN_DOLLARS = rf"(?:[^$\n]|{_decoded(COMMANDS, 'n')})*"
_ON_THE_LINE = rf"(?:[^\n]|{_decoded(COMMANDS, 'n')})*"
# The parts of `$a \ne b$`. The dollar of `${a}` opens nothing, and that of `$b` closes nothing.
_BEFORE_COMMAND = rf"(?:(?:[^ {{($\n]|{_ANY}){_BETWEEN_DOLLARS})?"
_AFTER_COMMAND = rf"(?:[^A-Za-z$\n]{_BETWEEN_DOLLARS}[^ $\n]|[^A-Za-z $\n])?"
_CLOSING_DOLLAR = r"\$(?:$|[^\w{(])"
_IN_DOLLARS = r"\$\$?" + _BEFORE_COMMAND + _ANY + _AFTER_COMMAND + _CLOSING_DOLLAR
_IN_MATHS = (
    IfSign(_IN_DOLLARS, [rf"(?:^|[^\w$]){_IN_DOLLARS}"]),
    # `\(a \ne b\)` or `\[a \ne b\]`, whose brackets were escaped.
    rf"\\[(\[]{_ON_THE_LINE}{_ANY}(?:[^A-Za-z\n]{_ON_THE_LINE})?\\[)\]]",
)
_OTHER_LATEX = (
    rf"\\(?:{'|'.join(sorted(COMMANDS - _DOUBTFUL))}){_WORD_ENDS}",  # It kept its backslash.
    r"\w\^\{",  # `x^{2}`
    r"(?:^|\s)\$\w\$",  # `$x$`
)
# In a string that shows other LaTeX, `⏎exists` is a command, and not a line of code.
_BESIDE_OTHER_LATEX = IfSign(_decoded(_SURE, "n") + _WORD_ENDS, _OTHER_LATEX)
USED_AS_COMMAND = IfSign(_ANY + _WORD_ENDS, [*_USES, *_IN_MATHS, _BESIDE_OTHER_LATEX])
