"""Every core instruction that does nothing but compute its result from values."""

from kazanpy.shader.arithmetic import ARITHMETIC, COMPARISONS, LOGIC
from kazanpy.shader.composites import COMPOSITES
from kazanpy.shader.conversions import CONVERSIONS
from kazanpy.shader.derivatives import DERIVATIVES
from kazanpy.shader.floats import Rule
from kazanpy.shader.integers import INTEGER_OPERATIONS
from kazanpy.shader.matrices import MATRICES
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
