"""A perceptron with one hidden layer of ReLU units, which adds to log-odds.

Its `table` has a row for each input and one for the units' biases, and then their output weights.
"""

import numpy as np

from libc.math cimport expf, sqrtf
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from wsabie_text._kernels.simd cimport Ops, current_ops
from wsabie_text._kernels.stepper cimport draw
from wsabie_text._kernels.tables cimport address

cdef enum:
    MOST = 256  # inputs, and units
    BATCH = 64


cdef struct Example:  # the inputs that are not 0, and a 1 for the biases
    int32_t[MOST] ids
    float[MOST] values
    int count


cdef inline float forward(
    const Ops *ops, const float *table, int inputs, int units, const float *row,
    Example *example, float *hidden,
) noexcept nogil:
    cdef int i, count = 0
    for i in range(inputs):
        example.ids[count], example.values[count] = i, row[i]
        count += row[i] != 0
    example.ids[count], example.values[count], example.count = inputs, 1, count + 1
    ops.combine(table, example.ids, example.values, count + 1, units, hidden)
    for i in range(units):
        hidden[i] = hidden[i] if hidden[i] > 0 else 0
    return ops.dot(hidden, table + (inputs + 1) * units, units)


cdef checked(table, evidence):
    if not 0 < table.shape[1] <= MOST or not evidence.shape[1] + 2 == len(table) <= MOST:
        raise ValueError("the table does not fit the evidence")
    return evidence.shape[1], table.shape[1]


def outputs(table, limits, evidence):
    """For each row of `evidence`, held within `limits`. The other rows change no bit of it."""
    cdef int inputs, units, j
    inputs, units = checked(table, evidence)
    cdef const float *least = <float *> address(limits, np.float32, (2, inputs), False)
    cdef const float *weights = <float *> address(table, np.float32, table.shape, False)
    cdef const float *rows = <float *> address(evidence, np.float32, evidence.shape, False)
    result = np.empty(len(evidence), np.float32)
    cdef float[::1] out = result
    cdef const Ops *ops = current_ops()
    cdef Example example
    cdef float[MOST] hidden, row
    cdef int64_t i
    with nogil:
        for i in range(out.shape[0]):
            for j in range(inputs):
                row[j] = min(max(rows[i * inputs + j], least[j]), least[inputs + j])
            out[i] = forward(ops, weights, inputs, units, row, &example, hidden)
    return result


def descend(
    table, moments, evidence, const float[::1] offsets, const float[::1] targets,
    const float[::1] weights, const float[::1] rates, float decay, uint64_t seed,
):
    """Take a step of Adam on the logistic loss at each of the `rates`, on rows drawn at random.

    `moments` are its two running means. `offsets` are added to the outputs.
    """
    cdef int inputs, units, i, j
    inputs, units = checked(table, evidence)
    cdef int64_t count = len(evidence), size = table.size, step, row
    if not 0 < count == len(offsets) == len(targets) == len(weights) < 1 << 32:
        raise ValueError("the examples differ in number")
    cdef float *values = <float *> address(table, np.float32, table.shape, True)
    cdef float *mean = <float *> address(moments, np.float32, (2, *table.shape), True)
    cdef float *square = mean + size
    cdef const float *rows = <float *> address(evidence, np.float32, evidence.shape, False)
    cdef float[::1] sums = np.empty(size, np.float32)
    cdef float *gradient = &sums[0]
    cdef float *last = values + (inputs + 1) * units
    cdef float *target
    cdef const Ops *ops = current_ops()
    cdef Example example
    cdef float[MOST] hidden, back
    cdef float error, value, rate
    with nogil:
        for step in range(rates.shape[0]):
            memset(gradient, 0, size * sizeof(float))
            for _ in range(BATCH):
                row = draw(&seed, count)
                value = offsets[row] + forward(
                    ops, values, inputs, units, rows + row * inputs, &example, hidden
                )
                error = weights[row] * (1 / (1 + expf(-max(value, -30))) - targets[row]) / BATCH
                target = gradient + (inputs + 1) * units
                for j in range(units):
                    target[j] += error * hidden[j]
                    back[j] = error * last[j] * (hidden[j] != 0)
                for i in range(example.count):
                    target, value = gradient + example.ids[i] * units, example.values[i]
                    for j in range(units):
                        target[j] += value * back[j]
            rate = rates[step]
            for i in range(size):
                value = gradient[i] + decay * values[i]
                mean[i] += <float> 0.1 * (value - mean[i])
                square[i] += <float> 0.01 * (value * value + <float> 1e-12 - square[i])
                values[i] -= rate * mean[i] / sqrtf(square[i])
