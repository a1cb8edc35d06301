"""Lines that each name a number, such as `drag = 1200.5 N  # checked`, and the titles above them.

A line that seems to give a value is never passed over as a title: it is read, or it fails the run.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from surrogate.errors import quoted
from surrogate.simulators.returned import UnusableResultError
from surrogate.tables.spelling import NUMBER, is_missing, is_unit, is_word, printed_number

type Line = tuple[int, str]  # its number, and its text

#: What programs say when they go wrong.
COMPLAINT = re.compile(
    r"error\b|exception\b|\b(fatal|fail|abort|diverg|cannot|unable|invalid|not? converg)",
    re.IGNORECASE,
)
LONGEST_ENTRY = 2000  # characters, since the patterns below take quadratic time
_ANY_MARK = re.compile("[#!/%;]")
_A_NUMBER = re.compile(r"(?<![\w.(\[^/])\.?\d")
# Not within a cell, such as 1.#INF, #N/A, "part #3," or "done!", nor the sign of a percentage.
_COMMENT = re.compile(
    r"#(?!IN[FD]|.NAN|N/A|[A-Z/0]+[!?]|\d+[,;\t])|!(?![,;\t])|(?<!:)//"
    rf"|(?<=\s)%(?!\s*(?:[,;|=:]|{NUMBER}(?!\w)|\w+\s*=\s*[-+.\d]))"
)
_COMMENT_ON_NAMES = re.compile(
    r"(?<=[^\s,;])\s+(?:(?:[#!]|//) ?\w[^,;\t|]*|[%;] (?!of )\w[^\d,;\t|]*)$"
)
# A semicolon starts a comment in a table only after numbers that something else separates.
_SEMICOLON = re.compile(r"^(\s*[-+.\d][^\s,;]*[\s,]+[-+.\d][^;]*)\s;\s*[^\W\d][^;]*$")
_VALUE = (
    rf'"?(?P<value>(?:[-+]?\d+,(?=\d))?{NUMBER}(?:[-+]\d{{3}})?(?="?(?:[\s,;|%(\[]|$))|[^\s"]*)'
    r'"?(?P<rest>.*)'
)
# A name holds neither a table's cells, nor what may be a comment.
_ASSIGNED = re.compile(
    r'\s*(?P<name>(?:"?[^\W\d]|\d+(?:st|nd|rd|th))'
    r"(?:\([^()=]*\)|(?!,\s*[-+.\d]|\s%\s+\w+\s*=)[^=:;\t|])*+)"
    rf"\s*(?::?=>?|:(?!(?<=\s\d\d:)\d\d\b))\s*{_VALUE}"  # the colon of "at 12:30" assigns nothing
)
_ANOTHER = re.compile(r"(?:[^=:,;]*[,;]|\s*%)?\s*(?=[^\W\d][^=:,;]*[=:]\s*[-+]?\.?\d)")
_CELLS = [
    re.compile(rf'[\s|]*(?P<name>"[^"]+"|[^;\t|]+?) *[;\t|]\s*{_VALUE}'),
    re.compile(rf'\s*(?P<name>"[^"]+"|(?:(?![;\t|]\s*[-+.\d])[^,])+),\s*{_VALUE}'),
    re.compile(rf"\s*(?P<name>[^\W\d][^,;|]*?)(?: ?\.{{2,}}| ->)?\s+(?=[-+]?\.?\d){_VALUE}"),
    re.compile(rf'\s*(?P<name>"[^"]+"|[^\s,;]+)\s+{_VALUE}'),
]
# These are no part of a unit, as the digits of 1/s and kg/m^3 are: "+/- 1", "E+03", "x10^3".
_MORE_NUMBERS = re.compile(r"(?<![\w^/*.-])(?:[-+*x×eEdD]?[-+]?\.?\d(?!/[^\W\d])|\+/-)")
_LABEL = re.compile(
    r"\b(version|release|build|date|started|created|generated|author|case|run|job)\W*$",
    re.IGNORECASE,
)
_IN_A_SENTENCE = re.compile(r"\s(at|for|with|on|by|in|of|after|to)$")
_STAMP = re.compile(r"\d+([-./])\d+\1\d|\d\d?:\d\d|0\d{3}$|[123]D$")  # a date, a version, a code


class NamedValue(NamedTuple):
    """`value` is None where `text` and the `rest` of its line are not one number."""

    line: Line
    name: str
    value: float | None
    text: str
    rest: str = ""
    assigned: bool = True


def without_comment(text: str) -> str:
    """A line up to the comment after its numbers, or after a header's names."""
    if not _ANY_MARK.search(text):
        return text
    number = _A_NUMBER.search(text)
    comment = number and _COMMENT.search(text, number.end())
    if not comment and not re.search("[=:]", text):
        comment = _COMMENT_ON_NAMES.search(text)
        comment = None if comment and number and number.start() < comment.start() else comment
    return _SEMICOLON.sub(r"\1", text[: comment.start()].rstrip() if comment else text)


def entries_of_file(lines: Sequence[Line], wanted: Collection[str]) -> list[NamedValue]:
    """Those of a file that has nothing else below its title, and none if it may hold a table."""
    rows = [list(_entries(line)) for line in lines] if any(_entries(lines[-1])) else []
    if all(entry.value is None for row in rows for entry in row):
        return []
    last_text = max((i for i, row in enumerate(rows) if not row), default=-1)
    sure = (i for i, row in enumerate(rows) if row and (row[0].assigned or i > last_text))
    first = next((i for i in sure if not _is_prose(rows[i][0])), len(rows) - 1)
    title, entries = lines[:first], [entry for row in rows[first:] for entry in row]
    name = entries[0].name
    spoilt = (is_missing(name) and name != "error") or re.search(r"\d[^\w\s:-]\d", name)
    if title and len(entries) == 1 and not entries[0].assigned and spoilt:
        return []  # the one row of a table of two columns
    unfound = set(wanted) - {entry.name for entry in entries}
    if any(name in text for _, text in lines for name in unfound) or any(
        re.match(rf'[\s|"]*{NUMBER}', text) for _, text in title
    ):
        return []
    for line, row in zip(lines[first:], rows[first:], strict=True):
        if not row:
            raise refusal(line, "is other text among names and values. To pick those, use patterns")
    for line in title:
        if COMPLAINT.search(line[1]) and not re.fullmatch(r'[\w" ]+[,;\t|][\w", ]+', line[1]):
            raise refusal(line, "seems to report a fault. If it does not, use patterns")
    # "mode 1,200" gives "mode 1" only if other lines show that a comma ends a name.
    repeated = len({text.split()[0] for _, text in lines}) < len(lines)
    if not repeated and not any(re.match(r"[^=:;]*[^\d\s],", text) for _, text in lines):
        doubtful = [e for e in entries if re.search(r"\s[-+]?\d+$", e.name) and not e.assigned]
        doubtful = [
            e for e in doubtful if f"{e.name},{e.text}" in e.line[1] and e.text[:1].isdigit()
        ]
        entries = [entry._replace(value=None) if entry in doubtful else entry for entry in entries]
    return entries_in_title(title) + entries


def entries_in_title(lines: Sequence[Line], rows: int = 0) -> list[NamedValue]:
    """What lines above a table give, other than prose, chatter and its count of `rows`."""
    entries = []
    words: list[str] = []
    for line in lines:
        text, found = line[1].strip(), list(_entries(line))
        above, words = words, re.split(r"[\s,;|]+", text.strip(",; "))
        named = len(above) == len(words) > 1 and all(map(str.isidentifier, above))
        sizes = all(map(str.isdigit, words)) and (not named or str(rows) in words)
        cells = re.search(r"\w|\*\*[\s,;]+\*\*", text) and not any(
            is_word(word) or word == "error" for word in words
        )
        if not sizes and (cells or re.match(r"[-+]?\d*\.\d+(?![.\d])|\d+[\s,;]+[-+.\d]", text)):
            raise refusal(line, "has numbers above the table. Use a parser")
        if found and _is_label(found[0]):
            continue
        if found and found[0].value is not None and not _is_prose(found[0]):
            plain = is_unit(found[0].rest) and ("." in found[0].text or " " not in found[0].name)
            entries += found if plain or found[0].assigned else []
        elif re.search(r"(=|\D:)[\s(\[]*([-+]?\.?\d|\*\*\*)|^[-+]?[\d.]+\s*=", text):
            entries.append(NamedValue(line, re.split(r"\s*[=:]", text)[0], None, text))
    return entries


def by_name(
    entries: Sequence[NamedValue], wanted: Collection[str], inputs: Mapping[str, Any]
) -> dict[str, float]:
    """An entry may be text only if it is not `wanted`, or repeats an input."""
    values: dict[str, float] = {}
    commas = any(entry.value is not None and "," in entry.text for entry in entries)
    for line, name, value, text, *_ in entries:
        if name not in wanted if wanted else value is None and text == str(inputs.get(name)):
            continue
        if value is None or (commas and "." in text):
            fault = "not a number, or not just one" if value is None else "among decimal commas"
            hint = "If it is not an output, list those that are under outputs, or use patterns"
            raise refusal(line, f'is not read: "{name}" is {fault}. {hint}')
        if name in values:
            raise refusal(line, f'gives "{name}" several values. Pick one with patterns')
        values[name] = value
    return values


def refusal(line: Line, fault: str) -> UnusableResultError:
    return UnusableResultError(f"line {line[0]} {fault}. It reads {quoted(line[1].strip())}.")


def _is_label(entry: NamedValue) -> bool:
    """A date, a version, or the number of a case."""
    words = _LABEL.search(entry.name)
    if entry.assigned and entry.value is not None:
        return bool(words and words[1] == entry.name)
    return bool(words or _STAMP.match(entry.text)) and "=" not in entry.rest


def _is_prose(entry: NamedValue) -> bool:
    """Whether a line that can be cut into a name and a value is more likely a title."""
    if entry.value is not None:
        pair = entry.assigned or not (entry.rest or " " in entry.name)
        return not pair and (_is_label(entry) or bool(_IN_A_SENTENCE.search(entry.name)))
    if _is_label(entry):
        return True
    later = re.search(rf"[,;\t|]\s*{NUMBER}|\s[-+]?\d+\.\d+(?![.\d])", entry.line[1])
    if later and not _LABEL.search(entry.line[1][: later.start()]):
        return False
    if entry.assigned:
        return entry.text[:1].isalpha() and len(entry.rest.split()) > 1
    failed = is_missing(entry.text) or COMPLAINT.search(entry.text)
    heading = entry.text == "error" and not entry.rest  # as in "time,error"
    if entry.text.isdigit() and re.fullmatch(r"of \d+", entry.rest):
        return True
    return entry.text[:1].isalpha() and (heading or not failed)


def _entries(line: Line) -> Iterator[NamedValue]:
    text = line[1].replace("−", "-")
    if len(text) > LONGEST_ENTRY:
        return
    if match := _ASSIGNED.fullmatch(text):
        while (gap := _ANOTHER.match(match["rest"])) and (
            following := _ASSIGNED.fullmatch(match["rest"][gap.end() :])
        ):
            yield _entry(line, match, gap[0])
            match = following
        yield _entry(line, match, match["rest"])
        return
    matches = filter(None, (pattern.fullmatch(text) for pattern in _CELLS))
    ways = [_entry(line, match, match["rest"]) for match in matches if _is_name(match["name"])]
    yield from sorted(ways, key=lambda way: way.value is None)[:1]


def _is_name(text: str) -> bool:
    word = re.split(r"[\s,;|]+", text.strip(' |"'))[0]
    return printed_number(word) is None and bool(re.match(r"[^#]*\w", text))


def _entry(line: Line, match: re.Match[str], rest: str) -> NamedValue:
    rest = re.split(rf';(?![\s"]*{NUMBER}(?!\w))', rest)[0].strip(' \t,;|"')
    gap = ";" if match.string[: match.start("value")].rstrip(' "').endswith(";") else " "
    doubtful = _MORE_NUMBERS.search(rest) or COMPLAINT.search(rest)
    value = None if doubtful else printed_number(match["value"], gap)
    name = match["name"].strip(' \t"')
    return NamedValue(line, name, value, match["value"], rest, match.re is _ASSIGNED)
