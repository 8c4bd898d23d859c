"""Formulas as LaTeX. A name is only ever text: no character of it reaches TeX as a command."""

import math
import re

from dynspec.formats.export.formulas import (
    ATOM,
    COMPARISON,
    LOGIC,
    PRODUCT,
    SUM,
    binding,
    number_text,
    signed,
)
from dynspec.formats.export.names import in_ascii
from dynspec.formats.export.operations import Operation, Term, operations
from dynspec.formats.formula import COMPARISONS
from dynspec.problem import TIME, Expr

_GREEK = re.compile(
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|rho|sigma|tau|upsilon|phi|chi|psi"
    "|omega|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Upsilon|Phi|Psi|Omega"
)
_SIGNS = {"<=": r"\leq", ">=": r"\geq", "==": "=", "!=": r"\neq", "and": r"\wedge", "or": r"\vee"}
_FENCES = {"abs": ("|", "|"), "floor": (r"\lfloor", r"\rfloor"), "ceiling": (r"\lceil", r"\rceil")}
_WIDEST = 70  # characters in a part that TeX cannot break


def text(words: str) -> str:
    """For text mode."""
    return re.sub(r"[^A-Za-z0-9 .,:;()+/=-]", _character, in_ascii(words))


def _character(match: re.Match[str]) -> str:
    if match[0] in "_&%$#{}":
        return "\\" + match[0]
    return rf"\texttt{{\char{ord(match[0])}}}" if match[0].isprintable() else " "


def name(spelled: str) -> str:
    if field := re.fullmatch(r"laplace\((\w+)\)", spelled):
        return rf"{{\nabla^{{2}} {name(field[1])}}}"
    plain = in_ascii(spelled)
    if _GREEK.fullmatch(plain):
        return rf"{{\{plain}}}"
    if re.fullmatch("[A-Za-z]", plain) and plain != "t":  # an italic t is time
        return plain
    return rf"\mathrm{{{text(plain)}}}" if re.fullmatch(r"\w+", plain) else rf"\text{{{text(plain)}}}"


def number(value: float) -> str:
    if not math.isfinite(value):
        return r"\mathrm{NaN}" if math.isnan(value) else r"\infty" if value > 0 else r"-\infty"
    digits, _, exponent = number_text(value).partition("e")
    return rf"{digits} \times 10^{{{exponent}}}".removeprefix(r"1 \times ") if exponent else digits


def formula(expression: Expr) -> str:
    return _latex(operations(expression))


def _width(latex: str) -> int:
    return len(re.sub(r"\\[a-z]+|[{}\\ ]", "", latex))


def _fenced(inner: str, left: str = "(", right: str = ")") -> str:
    """Fences that grow keep TeX from breaking the line, so only short parts get them."""
    grows = _width(inner) <= _WIDEST
    return rf"\left{left} {inner} \right{right}" if grows else rf"\Bigl{left} {inner} \Bigr{right}"


def _latex(term: Term, at_least: int = LOGIC) -> str:
    if isinstance(term, str):
        return "t" if term == TIME.name else name(term)
    if not isinstance(term, Operation):
        return _fenced(number(term)) if at_least == ATOM and "^" in number(term) else number(term)
    return _operation(term) if binding(term) >= at_least else _fenced(_operation(term))


def _operation(term: Operation) -> str:
    kind, operands = term.name, term.operands
    match kind:
        case "+" | "negate":
            terms = signed(operands if kind == "+" else (term,))
            return "".join(sign + _latex(each, PRODUCT) for sign, each in terms)
        case "*":
            return r" \cdot ".join(_latex(each, PRODUCT) for each in operands)
        case "^":
            return f"{{{_latex(operands[0], ATOM)}}}^{{{_latex(operands[1])}}}"
        case _ if kind in (*COMPARISONS, "and", "or"):
            level = SUM if kind in COMPARISONS else COMPARISON
            return f" {_SIGNS.get(kind, kind)} ".join(_latex(each, level) for each in operands)
        case "true" | "false" | "pi":
            return r"\pi" if kind == "pi" else name(kind)
    parts = [_latex(each) for each in operands]
    is_short = max(map(_width, parts)) <= _WIDEST
    match kind:
        case "/":
            return rf"\frac{{{parts[0]}}}{{{parts[1]}}}" if is_short else r" \big/ ".join(map(_fenced, parts))
        case "sqrt" if is_short:
            return rf"\sqrt{{{parts[0]}}}"
        case "piecewise":
            pairs = zip(parts[:-1:2], parts[1::2], strict=True)
            rows = [*(rf"{value} & \text{{if }} {when}" for value, when in pairs)]
            rows.append(rf"{parts[-1]} & \text{{otherwise}}")
            return r"\begin{cases} " + r" \\ ".join(rows) + r" \end{cases}"
        case _ if kind in _FENCES:
            return _fenced(parts[0], *_FENCES[kind])
    return rf"\operatorname{{{text(kind)}}}{_fenced(', '.join(parts))}"
