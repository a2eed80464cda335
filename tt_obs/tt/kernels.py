"""Compiled loops over the values that change from one frame to the next."""

import numba
import numpy as np

PANEL = 64  # columns that `running_product` keeps in cache at once

compiled = numba.njit(cache=True, nogil=True, fastmath={"contract"}, error_model="numpy")
_u = np.uint64  # unsigned indices spare numba its negative-index checks, so loops vectorise


@compiled
def _changed(new: np.ndarray, old: np.ndarray, found: np.ndarray) -> int:
    """Write the positions where two byte strings differ into `found`; return their number."""
    whole = len(new) // 64 * 64
    new_words, old_words = new[:whole].view(np.uint64), old[:whole].view(np.uint64)
    count = _u(0)
    for line in range(_u(whole // 64)):
        different = _u(0)
        for word in range(_u(8)):
            different |= new_words[line * _u(8) + word] ^ old_words[line * _u(8) + word]
        if different:
            for word in range(line * _u(8), line * _u(8) + _u(8)):
                if new_words[word] != old_words[word]:
                    for byte in range(_u(8)):
                        place = word * _u(8) + byte
                        found[count] = place
                        count += _u(new[place] != old[place])
    for position in range(_u(whole), _u(len(new))):
        found[count] = position
        count += _u(new[position] != old[position])
    return np.int64(count)  # type: ignore[return-value]


@compiled
def _add_rows(total: np.ndarray, flat: np.ndarray, starts: np.ndarray, weights: np.ndarray) -> None:
    """Add `weights[i] * flat[starts[i] : starts[i] + len(total)]` to `total`, for each i."""
    kind, width, fours = total.dtype.type, _u(len(total)), len(starts) // 4 * 4
    for i in range(0, fours, 4):
        a, b, c, d = _u(starts[i]), _u(starts[i + 1]), _u(starts[i + 2]), _u(starts[i + 3])
        p, q, r, s = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(width):
            total[j] = (
                total[j]
                + p * kind(flat[a + j])
                + q * kind(flat[b + j])
                + r * kind(flat[c + j])
                + s * kind(flat[d + j])
            )
    for i in range(fours, len(starts)):
        a, p = _u(starts[i]), weights[i]
        for j in range(width):
            total[j] += p * kind(flat[a + j])


@compiled
def hash_histories(frames: np.ndarray, start: int, stop: int, channels: int) -> np.ndarray:
    """Return a 64-bit hash of each pixel's values over frames `start` to `stop`.

    The hash is a sum over changes, so hashes of successive spans add up.
    """
    size = frames.shape[1]
    hashes = np.zeros(size // channels, np.uint64)
    found, black = np.empty(size, np.uint32), np.zeros(size, np.uint8)
    for time in range(start, stop):
        if time:
            count = _changed(frames[time], frames[time - 1], found)
        else:
            count = _changed(frames[0], black, found)
        for position in found[:count]:
            pixel = position // np.uint32(channels)
            key = _u(((time * channels + position - pixel * channels) << 8) + 1)
            key += _u(frames[time, position])
            key = (key ^ (key >> _u(30))) * _u(0xBF58476D1CE4E5B9)  # SplitMix64's finaliser
            key = (key ^ (key >> _u(27))) * _u(0x94D049BB133111EB)
            hashes[pixel] += key ^ (key >> _u(31))
    return hashes


@compiled
def hash_rows(rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return each row of bytes times random 64-bit `factors`, which is a universal hash."""
    hashes = np.empty(len(rows), np.uint64)
    for i in range(len(rows)):
        row, total = rows[i], _u(0)
        for j in range(_u(len(row))):
            total += _u(row[j]) * factors[j]
        hashes[i] = total
    return hashes


@compiled
def gather(
    frames: np.ndarray, positions: np.ndarray, counts: np.ndarray, out: np.ndarray, span: slice
) -> np.ndarray:
    """Fill `out[k, time]` with `frames[time, positions[k]]`; return each frame's squared norm.

    Entry i stands for `counts[i]` equal values.
    """
    energies = np.zeros(span.stop - span.start)
    for time in range(span.start, span.stop):
        frame, energy = frames[time], _u(0)
        for k in range(len(positions)):
            row, wanted = out[k, time], positions[k]
            for i in range(_u(len(row))):
                row[i] = frame[wanted[i]]
            for i in range(_u(len(row))):
                energy += _u(counts[i]) * _u(np.uint32(np.uint32(row[i]) * np.uint32(row[i])))
        energies[time - span.start] = energy
    return energies


@compiled
def row_changes(rows: np.ndarray, order: np.ndarray, limit: int) -> tuple[np.ndarray, ...]:
    """Return each of `rows[order]` minus the one before, as CSR arrays (ends, columns, values).

    Gives up, with a last end of -1, past `limit` changes.
    """
    size = rows.shape[1]
    ends, black = np.zeros(len(order) + 1, np.int64), np.zeros(size, np.uint8)
    columns, values = np.empty(limit + size, np.uint32), np.empty(limit + size, np.int16)
    for i in range(len(order)):
        new, old, start = rows[order[i]], rows[order[i - 1]] if i else black, ends[i]
        if start > limit:
            ends[-1] = -1
            break
        ends[i + 1] = start + _changed(new, old, columns[start:])
        for k in range(start, ends[i + 1]):
            values[k] = np.int16(new[columns[k]]) - np.int16(old[columns[k]])
    return ends, columns[: max(ends[-1], 0)], values[: max(ends[-1], 0)]


@compiled
def running_product(
    ends: np.ndarray,
    starts: np.ndarray,
    values: np.ndarray,
    matrix: np.ndarray,
    out: np.ndarray,
    span: slice,
) -> None:
    """Write running sums of a CSR matrix times `matrix[:, span]` into `out[:, span]`.

    `starts` holds the CSR column indices times `PANEL`.
    """
    panel = np.zeros((len(matrix), PANEL))
    flat, total = panel.reshape(-1), np.empty(PANEL)
    for first in range(span.start, span.stop, PANEL):
        width = min(PANEL, span.stop - first)
        for row in range(len(matrix)):
            for j in range(_u(width)):
                panel[row, j] = matrix[row, _u(first) + j]
        total[:] = 0
        for row in range(len(out)):
            terms = slice(ends[row], ends[row + 1])
            _add_rows(total, flat, starts[terms], values[terms])
            for j in range(_u(width)):
                out[row, _u(first) + j] = total[j]


@compiled
def sum_by_row(
    frames: np.ndarray, reference: np.ndarray, row_of: np.ndarray, out: np.ndarray
) -> None:
    """Add each value of `frames - reference` to `out[frame, row_of[position]]`."""
    for time in range(len(frames)):
        for i in range(_u(len(reference))):
            out[time, row_of[i]] += np.float32(frames[time, i]) - np.float32(reference[i])


@compiled
def encode_changes(
    frames: np.ndarray,
    out: np.ndarray,
    row_of: np.ndarray,
    rows: np.ndarray,
    scales: np.ndarray,
    blocks: np.ndarray,
    previous: np.ndarray,
    latent: np.ndarray,
    pending: np.ndarray,
    found: np.ndarray,
) -> None:
    """Encode `frames` into `out` by adding to `latent` the table rows of each frame's changes.

    Args:
        frames: Flat frames, (count, size).
        out: Their latents, (count, latent size).
        row_of: The table row of each position in a frame.
        rows: The table, flat, block after block.
        scales: Each row's multiplier.
        blocks: Each block's first (row, element of `rows`, latent entry), then the totals.
        previous: The frame that `latent` encodes; updated.
        latent: The running sum, in float64; updated.
        pending: Zeros, one for each row; zeros again on return.
        found: Scratch of a frame's size.
    """
    step = np.empty(len(latent), np.float32)
    for time in range(len(frames)):
        frame, touched = frames[time], 0
        for position in found[: _changed(frame, previous, found)]:
            row = _u(row_of[position])
            found[touched] = row
            touched += pending[row] == 0
            pending[row] += np.int64(frame[position]) - np.int64(previous[position])
            previous[position] = frame[position]
        starts, weights = np.empty(touched, np.int64), np.empty(touched, np.float32)
        if len(blocks) > 2:
            found[:touched].sort()
        step[:] = 0
        seen = 0
        for block in range(len(blocks) - 1):
            first_row, first_element, first_entry = blocks[block]
            width, count = blocks[block + 1, 2] - first_entry, 0
            while seen < touched and found[seen] < blocks[block + 1, 0]:
                row = found[seen]
                starts[count] = first_element + (row - first_row) * width
                weights[count] = pending[row] * scales[row]
                count += pending[row] != 0
                pending[row] = 0
                seen += 1
            _add_rows(step[first_entry : first_entry + width], rows, starts[:count], weights)
        for j in range(_u(len(latent))):
            latent[j] += step[j]
            out[time, j] = latent[j]
