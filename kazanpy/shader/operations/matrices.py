"""Linear algebra. A matrix is a tuple of columns."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import TypeAlias

from kazanpy.jit.graph.value import Value
from kazanpy.jit.language.ops import fma
from kazanpy.shader.floats import Rule, Vector, components, componentwise, fusing, whole
from kazanpy.shader.values import Data, each
from kazanpy.spirv.grammar import Op

Matrix: TypeAlias = tuple[Vector, ...]
Dot: TypeAlias = Callable[[Vector, Vector], Value]


def dot(x: Data, y: Data) -> Value:
    """Of two vectors or two scalars."""
    (a, b), *rest = zip(components(x), components(y), strict=True)
    total = a * b
    for a, b in rest:
        total = fma(a, b, total)
    return total


def _exact_dot(x: Vector, y: Vector) -> Value:
    total: Value = reduce(operator.add, map(operator.mul, x, y))
    return total


def transpose(matrix: Matrix) -> Matrix:
    return tuple(zip(*matrix, strict=True))


def _vector_times_matrix(dot: Dot, vector: Vector, matrix: Matrix) -> Vector:
    return tuple(dot(column, vector) for column in matrix)


def _matrix_times_vector(dot: Dot, matrix: Matrix, vector: Vector) -> Vector:
    return _vector_times_matrix(dot, vector, transpose(matrix))


def _matrix_times_matrix(dot: Dot, left: Matrix, right: Matrix) -> Matrix:
    return tuple(_matrix_times_vector(dot, left, column) for column in right)


def _outer_product(column: Vector, row: Vector) -> Matrix:
    return tuple(each(operator.mul, column, factor) for factor in row)


def _cofactor(matrix: Matrix, column: int, row: int) -> Value:
    minor = tuple(c[:row] + c[row + 1 :] for c in matrix[:column] + matrix[column + 1 :])
    return -determinant(minor) if (column + row) % 2 else determinant(minor)


def determinant(matrix: Matrix) -> Value:
    """Minors that come up twice are emitted once, like any equal expressions."""
    if len(matrix) == 1:
        return matrix[0][0]
    if len(matrix) == 2:  # not fused, so that equal columns give exactly zero
        return matrix[0][0] * matrix[1][1] - matrix[1][0] * matrix[0][1]
    return dot(matrix[0], tuple(_cofactor(matrix, 0, row) for row in range(len(matrix))))


def inverse(matrix: Matrix) -> Matrix:
    scale, size = 1.0 / determinant(matrix), range(len(matrix))
    return tuple(tuple(_cofactor(matrix, row, column) * scale for row in size) for column in size)


def _product(function: Callable[..., Data]) -> Rule:
    return fusing(whole(partial(function, dot)), whole(partial(function, _exact_dot)))


MATRICES: dict[Op, Rule] = {
    Op.Dot: fusing(whole(dot), whole(_exact_dot)),
    Op.VectorTimesScalar: componentwise(operator.mul),
    Op.MatrixTimesScalar: componentwise(operator.mul),
    Op.VectorTimesMatrix: _product(_vector_times_matrix),
    Op.MatrixTimesVector: _product(_matrix_times_vector),
    Op.MatrixTimesMatrix: _product(_matrix_times_matrix),
    Op.OuterProduct: whole(_outer_product),
    Op.Transpose: lambda operation: transpose(operation.arguments[0]),
}
