"""What compiled code is made of: structs, raw pointers, and cached entry points.

The solver is plain numba, but without reference counting and with one pointer in place of dozens of
array arguments. That cuts both its compile time and the cost of each of its many small calls.
"""

import ctypes
import typing
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_jitable,
    register_model,
)
from numpy.typing import NDArray

from dynspec.engines.cache import kept_on_disk

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., Any])
Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}
_ADDRESS = ir.IntType(8).as_pointer()
_FIELDS: dict[str, dict[str, tuple[int, Any]]] = {}


class _StructType(types.Type):
    pass


register_model(_StructType)(models.OpaqueModel)


class Struct:
    """Annotate fields as `int`, `float`, `Floats`, `Ints` or another Struct.

    Compiled code sees the arrays as bare pointers, and may assign to the numbers only.
    """

    native_type: ClassVar[_StructType]

    def __init_subclass__(cls) -> None:
        cls.native_type = _StructType(f"dynspec_{cls.__name__}")
        _FIELDS[cls.native_type.name] = fields = {}
        for slot, (name, hint) in enumerate(cls.__annotations__.items()):
            fields[name] = (slot, _native_type(hint))
            setattr(cls, name, _field(slot, hint))

    def __init__(self, **values: Any) -> None:
        self._words = np.zeros(len(_FIELDS[self.native_type.name]), np.int64)
        self._reals = self._words.view(np.float64)
        self._held: dict[int, Any] = {}
        self.address: int = self._words.ctypes.data
        for name, value in values.items():
            getattr(type(self), name).__set__(self, value)


def _native_type(hint: Any) -> Any:
    known: dict[Any, Any] = {int: types.int64, float: types.float64}
    known |= {Floats: types.CPointer(types.float64), Ints: types.CPointer(types.int64)}
    return known.get(hint) or hint.native_type


def _field(slot: int, hint: Any) -> property:
    def get(struct: Struct) -> Any:
        if hint in (int, float):
            return (struct._words if hint is int else struct._reals)[slot].item()
        return struct._held[slot]

    def put(struct: Struct, value: Any) -> None:
        if hint in (int, float):
            (struct._words if hint is int else struct._reals)[slot] = value
            return
        if not isinstance(value, Struct):
            value = np.ascontiguousarray(value, np.float64 if hint is Floats else np.int64)
        struct._held[slot] = value
        struct._words[slot] = value.address if isinstance(value, Struct) else value.ctypes.data

    return property(get, put)


@infer_getattr
class _StructAttributes(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        return _FIELDS[struct.name].get(name, (0, None))[1]


def _field_address(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> tuple[Any, Any]:
    slot, kind = _FIELDS[struct.name][name]
    address = builder.gep(value, [ir.IntType(64)(8 * slot)], inbounds=True)
    return builder.bitcast(address, context.get_value_type(kind).as_pointer()), kind


@lower_getattr_generic(_StructType)
def _get_field(context: Any, builder: Any, struct: _StructType, value: Any, name: str) -> Any:
    address, kind = _field_address(context, builder, struct, value, name)
    loaded = builder.load(address)
    if not isinstance(kind, types.Number):  # lets LLVM keep pointers in registers across stores
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
    return loaded


@lower_setattr_generic(_StructType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    address, kind = _field_address(context, builder, signature.args[0], arguments[0], name)
    builder.store(context.cast(builder, arguments[1], signature.args[1], kind), address)


@intrinsic
def offset(_: Any, pointer: Any, count: Any) -> Any:
    """`pointer[count:]`"""
    return pointer(pointer, types.int64), lambda context, builder, _, a: builder.gep(a[0], [a[1]])


def _call(builder: Any, address: Any, result: Any, arguments: list[Any]) -> Any:
    pointers = [builder.inttoptr(a, _ADDRESS) if isinstance(a.type, ir.IntType) else a for a in arguments]
    kind = ir.FunctionType(result, [pointer.type for pointer in pointers])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), pointers)


@intrinsic
def invoke(_: Any, address: Any, argument: Any) -> Any:
    """Call an `Entry` or a `Callback` by its address, on a struct or on a struct's address."""
    signature = types.int64(types.int64, argument)
    return signature, lambda context, builder, _, a: _call(builder, a[0], ir.IntType(64), [a[1]])


@intrinsic
def call_generated(_: Any, address: Any, outputs: Any, inputs: Any, data: Any) -> Any:
    """Call a function that SymEngine has compiled."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _call(builder, arguments[0], ir.VoidType(), list(arguments[1:]))
        return context.get_dummy_value()

    return types.void(types.int64, outputs, inputs, types.int64), lower


def compiled(function: Function) -> Function:
    """Mark a function that only compiled code calls."""
    return register_jitable(**_OPTIONS)(function)


class Entry:
    """A function from one struct to a status. It is compiled on first use, cached, and releases the GIL.

    One that only a library calls, by its address, may take the arguments that the library passes.
    """

    def __init__(self, function: Callable[..., int]) -> None:
        self._function = function

    @cached_property
    def _native(self) -> Any:
        *arguments, status = map(_native_type, typing.get_type_hints(self._function).values())
        with kept_on_disk(self._function):
            return numba.cfunc(status(*arguments), cache=True, **_OPTIONS)(self._function)

    @cached_property
    def address(self) -> int:
        return self._native.address

    @cached_property
    def _callable(self) -> Any:
        return Callback(self.address)

    def __call__(self, struct: Struct) -> int:
        return self._callable(struct.address)
