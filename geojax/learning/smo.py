"""Sequential minimal optimisation (SMO), which fits SVMs to a precomputed kernel.

It follows Fan, Chen and Lin (2005), as LIBSVM does. Tuning fits hundreds of small machines, and
scikit-learn takes many times longer to check the arguments of each than LIBSVM takes to fit it.
"""

import numpy as np
from jaxtyping import Float

from geojax._base.compiled import kernel

# The largest violation of the optimality conditions at which a fit stops. It is LIBSVM's default.
_TOLERANCE = 1e-3
# The curvature that is assumed between two equal examples, where it is zero.
_MIN_CURVATURE = 1e-12


@kernel
def fit_binary_svm(
    gram: Float[np.ndarray, "n n"], signs: Float[np.ndarray, " n"], penalty: float
) -> tuple[Float[np.ndarray, " n"], float]:
    """Return the weights w and the bias b of the SVM whose decision values are `gram @ w + b`.

    The `signs` are +1 and −1, and both must occur. The `penalty` is the SVM's C.
    """
    weights, errors = np.zeros(len(signs)), signs.copy()  # the errors are signs − gram @ weights
    lower, upper = np.empty(len(signs)), np.empty(len(signs))
    for k in range(len(signs)):
        lower[k], upper[k] = min(penalty * signs[k], 0.0), max(penalty * signs[k], 0.0)
    while True:
        # One weight rises, that with the largest error, and the one that then gains most falls.
        i, highest, lowest = 0, -np.inf, np.inf
        for k in range(len(signs)):
            if weights[k] < upper[k] and errors[k] > highest:
                i, highest = k, errors[k]
            if weights[k] > lower[k] and errors[k] < lowest:
                lowest = errors[k]
        if not highest - lowest > _TOLERANCE:
            return weights, (highest + lowest) / 2
        j, best_gain, step = 0, 0.0, 0.0
        for k in range(len(signs)):
            gap = highest - errors[k]
            if weights[k] > lower[k] and gap > 0:
                curvature = max(gram[i, i] + gram[k, k] - 2 * gram[i, k], _MIN_CURVATURE)
                if gap * gap > best_gain * curvature:
                    j, best_gain, step = k, gap * gap / curvature, gap / curvature
        room_up, room_down = upper[i] - weights[i], weights[j] - lower[j]
        step = min(step, room_up, room_down)
        weights[i] = upper[i] if step == room_up else weights[i] + step
        weights[j] = lower[j] if step == room_down else weights[j] - step
        for k in range(len(signs)):
            errors[k] -= step * (gram[i, k] - gram[j, k])
