"""From a formula's text to its tree, by precedence climbing.

Python's own parser would not do: `lambda` and `yield` are fair names, and ^ is a power.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from surrogate.errors import InputError, check_limit, quoted

MOST_CHARACTERS = 10_000  # a sum over 1,000 inputs fits
MOST_LEVELS = 50  # of nesting; a long sum or product is one level
_SHOWN = 30  # characters on each side of a fault

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_PRECEDENCE = {"or": 1, "and": 2, "+": 5, "-": 5, "*": 6, "/": 6, "**": 8}
_PRECEDENCE |= dict.fromkeys(COMPARISONS, 4)
_PREFIX_PRECEDENCE = {"not": 3, "-": 7, "+": 7}
_SPELLINGS = {"^": "**", "≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*"}
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)
    | (?P<name>[^\W\d]\w*) | `(?P<quoted>[^`]+)` | (?P<label>"[^"]*"|'[^']*')
    | (?P<symbol>\*\*|[<>=!]=|[-+*/^<>()\[\],:≤≥≠−×]) | (?P<other>\S)""",
    re.VERBOSE,
)
_INSTEAD = {
    "=": "Compare with ==, <= or >=.",
    "&": 'Write "and".',
    "|": 'Write "or", or abs(...).',
    "!": 'Write "not".',
    "~": 'Write "not".',
    "%": "Write a percentage as a fraction, such as 0.05.",
} | dict.fromkeys("`'\"", "Close the quotes.")
_BACKTICKS = "A name with spaces or signs goes between backticks, as in `tip load`."


@dataclass(frozen=True, eq=False)
class Node:
    """An operation `op` on `args`, written at `start` in the text.

    `value` is a number, a name, a label, or an index. Checking finds the `shape`.
    """

    op: str
    args: tuple[Node, ...] = ()
    value: Any = None
    start: int = 0
    shape: tuple[int, ...] | None = None
    depth: int = field(init=False)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "depth", 1 + max((arg.depth for arg in self.args), default=0))
        object.__setattr__(self, "size", 1 + sum(arg.size for arg in self.args))

    def walk(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.walk()


def refuse(text: str, at: int, cause: str) -> NoReturn:
    """Names the formula, or of a long one the part around the fault."""
    start = max(0, min(at - _SHOWN, len(text) - 2 * _SHOWN))
    shown = quoted(f"...{text[start + 3 :]}" if start else text)
    place = f"character {at + 1}" if text[at:].strip() else "its end"
    raise InputError(f"The formula {shown}, at {place}: {cause}")


def parse(text: object) -> Node:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f'A formula must be text, such as "stress > 300", and is {text!r:.60}.')
    check_limit(f"The formula {quoted(text)}", len(text), MOST_CHARACTERS, "characters")
    parser = _Parser(text)
    tree = parser.expression(0, 0)
    parser.expect("end")
    return tree


class _Token(NamedTuple):
    kind: str  # "number", "name", "label", "end", or the operator itself
    text: str
    start: int


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind, start = str(match.lastgroup), match.start()
        word = match[kind]
        if kind == "other":
            refuse(text, start, f"{quoted(word)} has no meaning. {_INSTEAD.get(word, _BACKTICKS)}")
        if kind == "symbol" or (kind == "name" and word in ("and", "or", "not")):
            kind = _SPELLINGS.get(word, word)
        yield _Token("name" if kind == "quoted" else kind, word, start)
    yield _Token("end", "", len(text))


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._rest = text, list(_tokens(text))[::-1]

    def expression(self, weakest: int, level: int) -> Node:
        """As far as operators bind more tightly than `weakest`."""
        self._check_level(level)
        left, compared = self._operand(level), None
        while _PRECEDENCE.get(op := self._next.kind, 0) > weakest:
            start = self._rest.pop().start
            # A power groups to the right.
            right = self.expression(_PRECEDENCE[op] - (op == "**"), level + 1)
            if op in COMPARISONS:
                link = Node(op, (compared or left, right), start=start)
                left, compared = _joined("and", left, link, start) if compared else link, right
            elif op == "-":
                left = _joined("+", left, _negated(right, start), start)
            else:
                left, compared = _joined(op, left, right, start), None
            self._check_level(left.depth)
            if left.size > MOST_CHARACTERS:  # a < b < c counts b twice, and that can nest
                refuse(self._text, start, "it has too many terms. Work it out in the simulator.")
        return left

    def expect(self, kind: str) -> _Token:
        found = self._next
        if found.kind == kind:
            return self._rest.pop()
        wanted = {"end": "an operator", "number": "a whole number"}.get(kind, f'"{kind}"')
        if found.kind == "end":
            refuse(self._text, found.start, f"{wanted} is missing.")
        hint = f" {_BACKTICKS}" if found.kind == "name" and kind != "number" else ""
        if found.text.lower() in ("and", "or"):
            hint = f' Write "{found.text.lower()}".'
        refuse(self._text, found.start, f"{wanted} should come before {quoted(found.text)}.{hint}")

    @property
    def _next(self) -> _Token:
        return self._rest[-1]

    def _take(self, kind: str) -> bool:
        return self._next.kind == kind and bool(self._rest.pop())

    def _check_level(self, level: int) -> None:
        if level > MOST_LEVELS:
            cause = f"it is nested more deeply than the limit of {MOST_LEVELS} levels."
            refuse(self._text, self._next.start, cause)

    def _operand(self, level: int) -> Node:
        kind, word, start = self._rest.pop()
        if kind in _PREFIX_PRECEDENCE:
            inner = self.expression(_PREFIX_PRECEDENCE[kind], level + 1)
            if kind == "not":
                return Node("not", (inner,), start=start)
            return _negated(inner, start) if kind == "-" else inner
        if kind == "number":
            if math.isinf(number := float(word.replace("−", "-"))):
                refuse(self._text, start, "the number is too large.")
            return Node("number", value=number, start=start)
        if kind == "label":
            return Node("label", value=word[1:-1], start=start)
        if kind == "(":
            node = self.expression(0, level + 1)
            self.expect(")")
        elif kind != "name":
            before = f" before {quoted(word)}" if word else ""
            refuse(self._text, start, f"a name or a number is missing{before}.")
        elif self._take("("):
            args = [self.expression(0, level + 1)]
            while self._take(","):
                args.append(self.expression(0, level + 1))
            self.expect(")")
            node = Node("call", tuple(args), word, start)
        else:
            node = Node("name", value=word, start=start)
        while self._next.kind == "[":
            start, index = self._rest.pop().start, [self._index()]
            while self._take(","):
                index.append(self._index())
            self.expect("]")
            node = Node("index", (node,), tuple(index), start)
            self._check_level(node.depth)
        return node

    def _index(self) -> int | slice:
        ends = [self._whole_number()]
        while len(ends) < 3 and self._take(":"):
            ends.append(self._whole_number())
        if len(ends) > 1:
            return slice(*ends)
        if ends[0] is None:
            refuse(self._text, self._next.start, "an index is a whole number, or a range as 2:5.")
        return ends[0]

    def _whole_number(self) -> int | None:
        sign = -1 if self._take("-") else 1
        if sign > 0 and self._next.kind != "number":
            return None
        _, word, start = self.expect("number")
        if not word.isdecimal() or len(word) > 9:
            refuse(self._text, start, f"an index counts values from 0, and is {quoted(word)}.")
        return sign * int(word)


def _negated(node: Node, start: int) -> Node:
    if node.op == "number":
        return Node("number", value=-node.value, start=start)
    return Node("negative", (node,), start=start)


def _joined(op: str, left: Node, right: Node, start: int) -> Node:
    """a + b + c is one node, so that a long sum is not a deep tree."""
    if left.op == op and op != "**":
        return Node(op, (*left.args, right), start=left.start)
    return Node(op, (left, right), start=start)
