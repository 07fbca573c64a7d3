"""The Mackey-Glass series, on which neuro-fuzzy models are usually compared."""

import numpy as np


def mackey_glass():
    """From x at t - 18, 12, 6 and 0 to x(t + 6), for t from 118 to 1117. The delay is 17."""
    step, delay, series = 0.1, 170, [1.2]
    for now in range(11_240):
        past = series[now - delay] if now >= delay else 0.0
        gain, x = 0.2 * past / (1 + past**10), series[now]
        slopes = [gain - 0.1 * x]
        for share in 0.5, 0.5, 1:
            slopes.append(gain - 0.1 * (x + share * step * slopes[-1]))
        series.append(x + step * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3]) / 6)
    samples, times = np.array(series[::10]), np.arange(118, 1118)
    return samples[times[:, None] - [18, 12, 6, 0]], samples[times + 6]
