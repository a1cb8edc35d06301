"""Which names a generated C function may have."""

import re

from surrogate.errors import InputError

LONGEST = 63  # Fortran's limit, and as many characters as C99 promises to tell apart

_KEYWORDS = """
    alignas alignof asm auto bool break case char const constexpr continue default do double
    else enum extern false float for goto if inline int long main nullptr register restrict
    return short signed sizeof static static_assert struct switch thread_local true typedef
    typeof union unsigned void volatile while linux unix
"""
# Each of these also comes with an f or an l after it.
_MATHEMATICS = """
    a?(sin|cos|tan)h? atan2 cbrt ceil copysign drem erfc? exp(2|10|m1)? fabs fdim finite floor
    fma fmax fmin fmod frexp [lt]?gamma hypot ilogb is(finite|inf|nan|normal) [jy][01n] ldexp
    l?l?rint l?l?round log(2|10|1p|b)? modf nan nearbyint next(after|toward) pow remainder
    remquo scalb(l?n)? signbit significand sincos sqrt trunc
    c(abs|arg|exp|imag|log|pow|proj|real|sqrt|onj|a?(sin|cos|tan)h?)
"""
_LIBRARY = """
    abort l?l?abs access alarm [cm]alloc clock close div exit fork free r?index kill link
    mem(chr|cmp|cpy|move|set) open pipe v?(f|s|sn)?(printf|scanf) f?put[cs] putchar qsort raise
    s?rand(om)? f?read realloc remove rename select signal sleep stat
    str(n?(cat|cmp|cpy)|len|r?chr|str|dup) system time wait f?write
    is(al(num|pha)|digit|lower|upper|space|unordered|(greater|less)(equal)?|lessgreater)
    to(lower|upper) fpclassify (float|double)_t math_errhandling signgam NAN INFINITY MAXFLOAT
    HUGE_VAL[FL]? FP_[A-Z0-9_]+ MATH_ERR(NO|EXCEPT)
    M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|2_SQRTPI|SQRT2|SQRT1_2)
"""
_TAKEN = re.compile(
    "|".join([*_KEYWORDS.split(), *_LIBRARY.split(), *(f"{f}[fl]?" for f in _MATHEMATICS.split())])
)


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"The name {name!r} cannot be a C function's. Start with a letter, and use only the "
            "letters A to Z, digits and underscores."
        )
    if len(name) > LONGEST:
        raise InputError(f"The name has {len(name)} characters, above the limit of {LONGEST}.")
    if _TAKEN.fullmatch(name):
        raise InputError(f'C or its library already uses the name "{name}". Try "{name}_model".')
    return name
