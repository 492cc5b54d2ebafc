"""The synthetic data of the C-SHIFT paper."""

from __future__ import annotations

import math

import numpy as np
from scipy import special, stats

from .._checks import check_number
from ..data.counts import Array
from ..data.values import MAX_MAGNITUDE
from .synthetic import Synthetic

POSITIVE = ([2.0, 2.0], [[5.0, 1.0], [1.0, 5.0]])
NEGATIVE = ([-2.0, -2.0], [[10.0, 1.0], [1.0, 3.0]])


class RotatedGaussians(Synthetic):
    """Two Gaussian classes, with a group that follows a rotation of the features.

    This is section 5.2 of the C-SHIFT paper. A row's group `z` is 1 with the probability that
    its point, turned by π/k, belongs to the positive class. The larger k, the closer the group
    is tied to the label. Only that tie changes: `x1`, `x2` and the label keep their distribution.

    Parameters
    ----------
    n_before
        Rows before the change.
    n_after
        Rows after it.
    k_before
        The rotation factor before the change.
    k_after
        The rotation factor after it.
    seed
        Random seed.

    Examples
    --------
    >>> X, y = RotatedGaussians().to_frame()
    >>> agree = X["z"] == y
    >>> print(f"{agree[:2000].mean():.2f} {agree[2000:].mean():.2f}")
    0.77 0.62
    """

    sensitive = "z"
    target = "y"

    def __init__(
        self,
        n_before: int = 2_000,
        n_after: int = 2_000,
        k_before: float = 4,
        k_after: float = 2,
        seed: int | None = 0,
    ) -> None:
        super().__init__(3, n_before, n_after, seed)
        check_number("k_before", k_before, 0, MAX_MAGNITUDE, open_low=True)
        self.k_before = k_before
        check_number("k_after", k_after, 0, MAX_MAGNITUDE, open_low=True)
        self.k_after = k_after

    def _draw(self, rng: np.random.Generator, n: int, shifted: bool) -> dict[str, Array]:
        y = rng.random(n) < 0.5
        # Unlike the default SVD, a Cholesky factor is unique, so a seed travels between machines.
        draws = [rng.multivariate_normal(*c, n, method="cholesky") for c in (POSITIVE, NEGATIVE)]
        points = np.where(y[:, None], draws[0], draws[1])
        angle = math.pi / (self.k_after if shifted else self.k_before)
        cos, sin = math.cos(angle), math.sin(angle)
        turned = points @ np.array([[cos, -sin], [sin, cos]]).T
        one, zero = (stats.multivariate_normal(*c).logpdf(turned) for c in (POSITIVE, NEGATIVE))
        z = rng.random(n) < special.expit(one - zero)
        return {"x1": points[:, 0], "x2": points[:, 1], "z": z.astype(int), "y": y}
