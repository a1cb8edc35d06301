"""A condition as a number that is positive where it holds, and the smooth parts of that number."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from surrogate.formulas.syntax import Node

_KINKS = ("max", "min", "maximum", "minimum")
_OF_LOGIC = {"or": "maximum", "and": "minimum", "any": "max", "all": "min"}
_OPPOSITE = {"max": "min", "min": "max", "maximum": "minimum", "minimum": "maximum"}
_RISING = ("log", "log10", "sqrt", "exp")
_MOST_SPLITS = 4  # of abs within abs, each of which doubles the parts

type _Around = Callable[[Node], Node]


def margin(node: Node) -> Node:
    """a > b is a - b, "and" is the least of its sides' margins, and "or" is the greatest.

    An equality has no slope to follow, so its margin is 1 or -1.
    """
    if node.op in _OF_LOGIC:
        return replace(node, op=_OF_LOGIC[node.op], args=tuple(map(margin, node.args)))
    if node.op == "not":
        return _negative(margin(node.args[0]))
    if node.op in ("==", "!="):
        twice = replace(node, op="*", args=(_number(2), replace(node, op="count", args=(node,))))
        return replace(node, op="+", args=(twice, _number(-1)))
    larger, smaller = node.args if ">" in node.op else node.args[::-1]
    return replace(node, op="+", args=(larger, _negative(smaller)))


def lifted(node: Node) -> Node:
    """The same number, with max, min and abs moved outwards: max(y) - 1 becomes max(y - 1)."""
    return _lifted(node, lambda inner: inner, True, _MOST_SPLITS)


def parts(node: Node, through: tuple[str, ...] = _KINKS) -> Iterator[Node]:
    """What the outermost operations in `through` are taken of, from left to right."""
    if node.op not in through:
        yield node
        return
    for arg in node.args:
        yield from parts(arg, through)


def joining(node: Node, numbers: Iterator[int]) -> Node:
    """The outermost maxima and minima alone, with the `parts` named by `numbers`."""
    if node.op not in _KINKS:
        return Node("name", value=next(numbers), shape=node.shape)
    return replace(node, args=tuple(joining(arg, numbers) for arg in node.args))


def as_ratio(node: Node) -> Node:
    """log(a / b), where a sums the positive terms of `node` and -b the negative ones."""

    def logarithm(terms: Iterable[Node]) -> Node:
        sizes = tuple(Node("maximum", (term, _number(0))) for term in terms)
        return Node("log", (Node("+", sizes),))

    terms = list(_terms(node))
    sides = logarithm(terms), _negative(logarithm(map(_negative, terms)))
    return Node("+", sides, shape=node.shape)


def _terms(node: Node) -> Iterator[Node]:
    if node.op not in ("+", "negative"):
        yield node
        return
    for arg in node.args:
        yield from map(_negative, _terms(arg)) if node.op == "negative" else _terms(arg)


def _lifted(node: Node, around: _Around, rising: bool, splits: int) -> Node:
    """`around(node)`, where `around` rises with its argument, or else falls."""
    if node.op == "abs" and splits:
        both = replace(node, op="maximum", args=(node.args[0], _negative(node.args[0])))
        return _lifted(both, around, rising, splits - 1)
    if node.op in _KINKS:
        whole = around(node)
        if node.op in ("max", "min") and whole.shape:
            return whole  # it meets another array, whose values are not its own
        args = tuple(_lifted(arg, around, rising, splits) for arg in node.args)
        return replace(whole, op=node.op if rising else _OPPOSITE[node.op], args=args, value=None)
    if (way := _way_down(node)) is None:
        return around(node)
    place, keeps_order = way

    def further(inner: Node) -> Node:
        args = (*node.args[:place], inner, *node.args[place + 1 :])
        return around(replace(node, args=args, shape=max(arg.shape or () for arg in args)))

    return _lifted(node.args[place], further, rising == keeps_order, splits)


def _way_down(node: Node) -> tuple[int, bool] | None:
    """The argument that leads to a kink, if `node` is monotonic in it, and whether it rises."""
    kinked = (any(n.op in (*_KINKS, "abs") for n in arg.walk()) for arg in node.args)
    if (place := next((i for i, found in enumerate(kinked) if found), None)) is None:
        return None
    if node.op in ("+", "negative", *_RISING):
        return place, node.op != "negative"
    others = [arg for i, arg in enumerate(node.args) if i != place]
    scales = node.op == "*" or (node.op == "/" and place == 0)
    if scales and all(arg.op == "number" and arg.value for arg in others):
        return place, sum(arg.value < 0 for arg in others) % 2 == 0
    return None


def _negative(node: Node) -> Node:
    return Node("negative", (node,), start=node.start, shape=node.shape)


def _number(value: float) -> Node:
    return Node("number", value=float(value), shape=())
