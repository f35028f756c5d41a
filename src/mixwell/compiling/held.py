"""Let a compiled list hold movers. Numba would store their records by value, which it cannot read back."""

from typing import Any

from numba import typeof, types
from numba.core import cgutils
from numba.extending import NativeValue, make_attribute_wrapper, models, register_model, unbox


class Held:
    """Any value, as `.value`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @property
    def _numba_type_(self) -> HeldType:
        if "kind" not in vars(self):
            self.kind = HeldType(typeof(self.value))
        return self.kind


class HeldType(types.Type):
    def __init__(self, inner: Any) -> None:
        self.inner = inner
        super().__init__(f"Held({inner})")

    @property
    def key(self) -> Any:
        return self.inner


@register_model(HeldType)
class _HeldModel(models.StructModel):
    """It is stored just as it is passed, with each record as a pointer."""

    def __init__(self, manager: Any, kind: HeldType) -> None:
        super().__init__(manager, kind, [("value", kind.inner)])

    def get_data_type(self) -> Any:
        return self.get_value_type()

    def as_data(self, builder: Any, value: Any) -> Any:
        return value

    from_data = as_data

    def load_from_data_pointer(self, builder: Any, pointer: Any, align: int | None = None) -> Any:
        return builder.load(pointer, align=align)


make_attribute_wrapper(HeldType, "value", "value")


@unbox(HeldType)
def _unbox_held(kind: HeldType, held: Any, unboxer: Any) -> Any:
    value = unboxer.pyapi.object_getattr_string(held, "value")
    inner = unboxer.unbox(kind.inner, value)
    unboxer.pyapi.decref(value)
    native = cgutils.create_struct_proxy(kind)(unboxer.context, unboxer.builder)
    native.value = inner.value
    return NativeValue(native._getvalue(), is_error=inner.is_error)
