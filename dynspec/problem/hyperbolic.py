"""SymPy's hyperbolic functions, without its search for their sign.

That search multiplies the argument out, which takes for ever for a power of a sum or a dozen nested calls.
The names are SymPy's, as engines and exports know a function by its name.
"""

import sympy


class _Incurious:
    def _unknown(self) -> None:
        return None

    _eval_is_real = _eval_is_extended_real = _eval_is_finite = _unknown
    _eval_is_positive = _eval_is_nonnegative = _eval_is_negative = _eval_is_zero = _unknown

    def as_real_imag(self, *_: object, **__: object) -> tuple[object, sympy.Integer]:
        return self, sympy.S.Zero


class sinh(_Incurious, sympy.sinh): ...


class cosh(_Incurious, sympy.cosh): ...


class tanh(_Incurious, sympy.tanh): ...


class sech(_Incurious, sympy.sech): ...


class csch(_Incurious, sympy.csch): ...
