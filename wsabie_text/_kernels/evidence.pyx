"""Each document's shortlist, and a row of evidence for each label on it."""

import numpy as np

from libc.math cimport expf, logf
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from wsabie_text._kernels.matching cimport Matches, Sign
from wsabie_text._kernels.simd cimport PREFETCH, Ops, current_ops, prefetch_row
from wsabie_text._kernels.tables cimport address

# The columns after those of `Sign`. Saved weights refer to them.
cpdef enum Column:
    ODDS = 21  # the first score, as log-odds
    GAP  # to the best
    PLACE
    BIAS
    COMPANY  # how near its vector is to those of the document's other likely labels
    BEST  # the document's highest log-odds
    EXPECTED  # its number of tags
    TOKENS
    UNTRAINED  # the label has no first score
    FREQUENCY
    MISSED  # the share of its documents that have no name of it
    PRECISION  # of its names in training. This and the next count only if a name occurs.
    OCCURRENCES
    LEAD_PRECISION
    COLUMNS

cdef enum:
    LIKELY = 8  # labels that make the company
    ALWAYS = 3  # of the best, that are candidates however unlikely they are
    FACTS = 9  # of a label: the columns from UNTRAINED on, its prior, bias and 1 / its length

# Log-odds that rescoring could not lift to where they matter; and those of a label that is named.
cdef float HOPELESS = -6, HOPELESS_IF_NAMED = -10


def gather(
    Matches matches not None, int32_t[:, ::1] ids, float[:, ::1] scores, int best,
    const float[::1] levels, float slope, facts, vectors, const float[::1] name_weights,
    bint blind,
):
    """The candidates' flat places in `ids`, their evidence, and their log-odds before rescoring.

    `ids` has each document's `best` labels in order, and then those that it names, or -1. Repeats
    become -1. An untrained label's log-odds are its prior plus `name_weights` times its evidence,
    and its score is set from them. `blind` leaves the names' signs out.
    """
    cdef int64_t count = matches.count, labels = matches.phrases.labels, used = 0, document
    cdef int columns = ids.shape[1], width = vectors.shape[1], place, i, likely = min(best, LIKELY)
    cdef int64_t weighted = len(vectors)
    cdef const float *known = <float *> address(facts, np.float32, (labels, FACTS), False)
    cdef const float *table = <float *> address(vectors, np.float32, vectors.shape, False)
    cdef int64_t room = 0
    cdef bint fits = (
        matches.thorough and 0 < best <= columns == scores.shape[1]
        and count == len(ids) == len(scores) == len(levels) and len(name_weights) == COLUMNS
    )
    for document in range(count * fits):
        for place in range(columns):
            room += ids[document, place] >= 0
            if place < best:
                fits &= 0 <= ids[document, place] < weighted
            fits &= ids[document, place] < labels
    if not fits:
        raise ValueError("the shortlist does not fit the documents and labels")
    result = np.empty(room, np.int64), np.empty((room, COLUMNS), "f4"), np.empty(room, "f4")
    cdef int64_t[::1] places = result[0]
    cdef float[:, ::1] evidence = result[1]
    cdef float[::1] odds = result[2], company = np.empty(width, np.float32)
    cdef float[::1] ranks = np.log1p(np.minimum(np.arange(columns), best), dtype=np.float32)
    cdef float[::1] floors = np.empty(columns, np.float32)
    cdef float[LIKELY] pulls
    cdef const Ops *ops = current_ops()
    cdef const float *own
    cdef float *row
    cdef float top, expected, tokens, value
    cdef int32_t label
    with nogil:
        for document in range(count):
            for place in range(columns):
                if 0 <= ids[document, place] < weighted:
                    prefetch_row(table + <int64_t> ids[document, place] * width, width)
                floors[place] = HOPELESS if place < best else HOPELESS_IF_NAMED
            for place in range(best, columns):
                for i in range(best if ids[document, place] >= 0 else 0):
                    if ids[document, i] == ids[document, place]:
                        ids[document, place], floors[i] = -1, HOPELESS_IF_NAMED
                PREFETCH(known + FACTS * <int64_t> max(ids[document, place], 0))
            matches.turn_to(document, &ids[document, 0], columns)
            top, expected = slope * scores[document, 0] + levels[document], 0
            tokens = logf(1 + matches.pages[document].tokens)
            for i in range(likely):
                value = 1 / (1 + expf(-slope * scores[document, i] - levels[document]))
                pulls[i], expected = value * known[FACTS * ids[document, i] + 8], expected + value
            ops.combine(table, &ids[document, 0], pulls, likely, width, &company[0])

            for place in range(columns):
                label = ids[document, place]
                if label < 0:
                    continue
                own = known + FACTS * <int64_t> label
                value = slope * scores[document, place] + levels[document]
                if value < floors[place] and place >= ALWAYS and not own[0]:
                    continue
                row = &evidence[used, 0]
                memset(row, 0, <int> COLUMNS * sizeof(float))
                if not blind:
                    matches.describe(label, row)
                row[<int> PLACE], row[<int> BEST] = ranks[place], top
                row[<int> EXPECTED], row[<int> TOKENS] = expected, tokens
                for i in range(6):
                    row[<int> UNTRAINED + i] = own[i]
                row[<int> PRECISION] *= row[<int> Sign.PHRASE]
                row[<int> OCCURRENCES] *= row[<int> Sign.PHRASE]
                row[<int> LEAD_PRECISION] *= row[<int> Sign.IN_LEAD]
                if own[0] or label >= weighted:
                    value = own[6] + ops.dot(row, &name_weights[0], COLUMNS)
                    scores[document, place] = (value - levels[document]) / slope
                else:
                    row[<int> ODDS], row[<int> GAP], row[<int> BIAS] = value, top - value, own[7]
                    row[<int> COMPANY] = (
                        own[8] * ops.dot(&company[0], table + <int64_t> label * width, width)
                        - (pulls[place] / own[8] if place < likely else 0)
                    ) / (expected + <float> 0.1)
                places[used], odds[used] = document * columns + place, value
                used += 1
    return tuple([array[:used] for array in result])
