"""Read-only arrays that can be stored in a document, exactly and compactly."""

from base64 import b64decode, b64encode
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator

Floats = NDArray[np.floating[Any]]


def array_of(*shape: int) -> tuple[PlainValidator, PlainSerializer]:
    def read(value: Any) -> Floats:
        data = b64decode(value) if isinstance(value, str) else np.asarray(value, "<f4").tobytes()
        array = np.frombuffer(data, "<f4").reshape(shape)
        if not np.isfinite(array).all():
            raise ValueError("not finite")
        return array

    return PlainValidator(read), PlainSerializer(lambda array: b64encode(array.tobytes()).decode())


INPUTS = 25
HIDDEN = 24
RECURRENT = 8
SIGNALS = 8
DRIVES = 5

# The last column of a layer is its bias.
HiddenLayer = Annotated[Floats, *array_of(HIDDEN, INPUTS + 1)]
OutputLayer = Annotated[Floats, *array_of(SIGNALS, HIDDEN + 1)]
PerUnit = Annotated[Floats, *array_of(HIDDEN)]
PerSignal = Annotated[Floats, *array_of(SIGNALS)]
