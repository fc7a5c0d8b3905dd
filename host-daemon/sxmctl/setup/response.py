"""Fits one temperature to what the fans did: how much each cools it, and how sure that is.

The model is a first-order lag of unknown time constant, with terms for the heat left from before,
the room's drift and the GPU's own watts. The constants are a judgement, tried on simulated rigs.
"""

import math
import operator
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

Series = Sequence[float]
Matrix = list[list[float]]

_LAGS_S = (14, 20, 28, 40, 56, 80, 113, 160, 226, 320)
_BIN_S = 10.0  # samples are averaged over this long
_ROUNDING_C = 0.2  # a reading in whole degrees can be this wrong for long, however still it stands
_MOST_CORRELATION = 0.7
_STEADY_WATTS = 2.0
_RIDGE = 1e-6  # keeps a term that never changes, such as steady watts, from being singular


@dataclass(frozen=True)
class Response:
    effects: list[float]  # by wire: the °C that it takes off, for each unit of its input
    covariance: Matrix  # of those

    def error(self, wire: int) -> float:
        return math.sqrt(self.covariance[wire][wire])

    def error_between(self, one: int, other: int) -> float:
        """Returns the standard error of the difference between the sizes of two effects."""
        rows, sign = self.covariance, math.copysign(1, self.effects[one] * self.effects[other])
        return math.sqrt(max(rows[one][one] + rows[other][other] - 2 * sign * rows[one][other], 0))


def _lagged(times: Series, values: Series, lag_s: float) -> list[float]:
    """Each value has held since the sample before it."""
    level, lagged, before = 0.0, [], times[0]
    for time, value in zip(times, values, strict=True):
        level, before = value + (level - value) * math.exp((before - time) / lag_s), time
        lagged.append(level)
    return lagged


def _dot(one: Series, other: Series) -> float:
    return float(sum(map(operator.mul, one, other)))


def _inverse(matrix: Matrix) -> Matrix:
    """Gauss-Jordan elimination, which needs no pivoting for a positive definite matrix."""
    size = len(matrix)
    rows = [row + [float(i == j) for j in range(size)] for i, row in enumerate(matrix)]
    for i in range(size):
        pivot = rows[i] = [each / rows[i][i] for each in rows[i]]
        for j, row in enumerate(rows):
            if j != i:
                rows[j] = [a - row[i] * b for a, b in zip(row, pivot, strict=True)]
    return [row[size:] for row in rows]


def _least_squares(terms: Matrix, observed: Series) -> tuple[list[float], Matrix, list[float]]:
    """Returns the coefficients, their covariance for a noise of 1, and the residuals."""
    gram = [[_dot(one, other) + _RIDGE * (one is other) for other in terms] for one in terms]
    inverse, moments = _inverse(gram), [_dot(term, observed) for term in terms]
    fitted = [_dot(row, moments) for row in inverse]
    rows = zip(observed, zip(*terms, strict=True), strict=True)
    return fitted, inverse, [value - _dot(fitted, row) for value, row in rows]


def _noise(residuals: Series, term_count: int) -> float:
    """Returns a variance that allows for residuals which follow one another, and for rounding."""
    squares = _dot(residuals, residuals)
    correlation = _dot(residuals[1:], residuals[:-1]) / squares if squares else 0
    correlation = min(max(correlation, 0), _MOST_CORRELATION)
    variance = squares / max(len(residuals) - term_count - 1, 1)
    return max(variance * (1 + correlation) / (1 - correlation), _ROUNDING_C**2)


def fit(times: Series, inputs: Sequence[Series], celsius: Series, watts: Series | None) -> Response:
    """`inputs` has a series for each wire, which is 0 at full air and falls with it."""
    bins: dict[int, list[int]] = {}
    for index, time in enumerate(times):
        bins.setdefault(int((time - times[0]) / _BIN_S), []).append(index)
    spans = [slice(each[0], each[-1] + 1) for each in bins.values()]

    def binned(series: Series) -> list[float]:
        return [sum(series[span]) / (span.stop - span.start) for span in spans]

    usual_watts = statistics.median(watts) if watts else 0
    extra_watts = [each - usual_watts for each in watts or ()]
    if not watts or max(map(abs, binned(extra_watts))) < _STEADY_WATTS:
        extra_watts = [0.0] * len(times)  # mere jitter, as a term, would fit the noise
    phase = [2 * (time - times[0]) / (times[-1] - times[0]) - 1 for time in times]
    fixed = [binned(each) for each in ([1.0] * len(times), phase, extra_watts)]
    observed, trials = binned(celsius), []
    for lag_s in _LAGS_S:
        left_over = [math.exp((times[0] - time) / lag_s) for time in times]
        lagged = [_lagged(times, each, lag_s) for each in (*inputs, extra_watts)]
        terms = [binned(each) for each in (*lagged, left_over)] + fixed
        trials.append(_least_squares(terms, observed))
    fitted, inverse, residuals = min(trials, key=lambda trial: _dot(trial[2], trial[2]))
    noise, count = _noise(residuals, len(fitted)), len(inputs)
    return Response(
        effects=[-each for each in fitted[:count]],
        covariance=[[noise * each for each in row[:count]] for row in inverse[:count]],
    )
