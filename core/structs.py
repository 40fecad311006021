"""Structs: the fixed records of NumPy that compiled code works on, declared as classes.

Such a class is never instantiated. It names the fields for readers and for type checkers, and
``dtype_of`` turns it into the dtype of an array, whose items Numba passes by reference.
"""

from typing import Annotated, get_origin, get_type_hints

import numpy as np

Int8 = Annotated[int, np.int8]
UInt8 = Annotated[int, np.uint8]
Int16 = Annotated[int, np.int16]
Int32 = Annotated[int, np.int32]
Float32 = Annotated[float | np.float32, np.float32]
_PLAIN = {bool: np.bool_, int: np.int64, float: np.float64, np.uint64: np.uint64}


def dtype_of(struct: type) -> np.dtype:
    """The fields of a struct, in order. Those of a type that compiled code can't hold are left out.

    ``int`` and ``float`` have 64 bits, and ``Annotated[np.ndarray, np.int8, 4]`` is an array.
    """
    fields = []
    for name, annotation in get_type_hints(struct, include_extras=True).items():
        if get_origin(annotation) is Annotated:
            fields.append((name, *annotation.__metadata__))
        elif annotation in _PLAIN:
            fields.append((name, _PLAIN[annotation]))
    return np.dtype(fields, align=True)


def struct_of(dtype: np.dtype, **values: object) -> np.ndarray:
    """An array of one struct. Each field must have a value, and other values are left out."""
    fields = tuple(values[name] for name in dtype.names or ())
    return np.array([fields], dtype)
