"""Write reductions as plain tensor code; get one kernel that reads its input once, at the speed of memory.

There are three ways in:

- `onepass.ops` has TileOPs' reduction operators, for arrays of PyTorch, CuPy or NumPy.
- `@onepass.jit` turns a function written on onepass tensors into one on those arrays.
- `Tensor` is a lazy array with PyTorch's names and keywords.
"""

from . import _threads as _threads
from . import backend as backend
from . import errors as errors
from . import ops as ops
from ._core import *  # noqa: F403
from ._creation import tensor as tensor
from ._interop import from_dlpack as from_dlpack
from ._interop import use_nvrtc_wheels as _use_nvrtc_wheels
from ._reducer import Reducer as Reducer
from ._reducer import Tile as Tile
from ._reducer import reduce as reduce
from ._reducer import scan as scan
from ._segments import segment_reduce as segment_reduce
from ._streams import stream as stream
from ._trace.jit import jit as jit
from ._types import DType as DType
from ._types import Extreme as Extreme

bool = DType.bool
uint8 = DType.uint8
int8 = DType.int8
int16 = DType.int16
int32 = DType.int32
int64 = DType.int64
float16 = DType.float16
bfloat16 = DType.bfloat16
float32 = DType.float32
float64 = DType.float64
float8_e4m3fn = DType.float8_e4m3fn
float8_e5m2 = DType.float8_e5m2
float8_e8m0fnu = DType.float8_e8m0fnu
complex64 = DType.complex64
complex128 = DType.complex128

_use_nvrtc_wheels()
