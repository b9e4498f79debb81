"""Every core instruction that does nothing but compute its result from values."""

from kazanpy.shader.floats import Rule
from kazanpy.shader.operations.arithmetic import ARITHMETIC, COMPARISONS, LOGIC
from kazanpy.shader.operations.composites import COMPOSITES
from kazanpy.shader.operations.conversions import CONVERSIONS
from kazanpy.shader.operations.derivatives import DERIVATIVES
from kazanpy.shader.operations.integers import INTEGER_OPERATIONS
from kazanpy.shader.operations.matrices import MATRICES
from kazanpy.spirv.grammar import Op

PURE: dict[Op, Rule] = (
    ARITHMETIC
    | COMPARISONS
    | LOGIC
    | INTEGER_OPERATIONS
    | CONVERSIONS
    | COMPOSITES
    | MATRICES
    | DERIVATIVES
)
