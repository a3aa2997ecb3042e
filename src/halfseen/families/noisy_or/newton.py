"""A projected L-BFGS step that carries its own memory, so that it can serve as an M-step."""

from dataclasses import dataclass

import numpy as np

from halfseen.arrays import Bools, Floats

_MOST_STEPS, _LEAST_STEPS = 12, 4
_MOST_CELLS = 1 << 22  # of the remembered points
_LEAST_OWN_SHARE = 1e-6
_SHRINKAGE = 0.3
_LONGEST_RISE = 2.0  # far up, all slopes vanish, and nothing would lead back


@dataclass(frozen=True)
class Curvature:
    """Minus the Hessian, as it would be if the inputs were independent: a diagonal plus a matrix of rank one."""

    diagonal: Floats
    shared: Floats
    """Each variable's entry in the row of an input that is always on."""
    total: float
    """That input's own entry."""

    def solve(self, vector: Floats, is_free: Bools) -> Floats:
        """The inverse of the free variables' part, times the vector."""
        total = max(self.total, 1e-100)
        own = np.maximum(self.diagonal - self.shared**2 / total, _LEAST_OWN_SHARE * self.diagonal + 1e-100)
        scaled = is_free * self.shared / own
        return is_free * vector / own - scaled * (scaled @ vector) / (total + scaled @ self.shared)


@dataclass(frozen=True)
class Memory:
    """Rows as long as the variables: the point, the step to it, and each earlier point with its gradient."""

    packed: Floats
    size: int

    @classmethod
    def empty(cls, point: Floats) -> "Memory":
        n_steps = int(np.clip(_MOST_CELLS // len(point), _LEAST_STEPS, _MOST_STEPS))
        rows = np.zeros((2 + 2 * n_steps, len(point)))
        rows[::2] = point
        return cls(rows.ravel(), len(point))

    def advanced(
        self, gradient: Floats, curvature: Curvature, low: Floats, high: Floats, negligible: float
    ) -> "Memory":
        """After one step uphill within the bounds, or unchanged if the step promises a negligible gain."""
        rows = self.packed.reshape(-1, self.size)
        point, trail = rows[0], np.vstack([rows[0], gradient, rows[2:]])
        high = np.clip(point + _LONGEST_RISE, low, high)
        # A variable that would reach a bound on its own goes there, and takes no part in the others' step.
        alone = np.clip(point + gradient / (curvature.diagonal + 1e-100), low, high)
        is_free = (low < alone) & (alone < high)
        step = np.where(is_free, _direction(trail * is_free, curvature, is_free), alone - point)
        step /= max(1, step[is_free].max(initial=0) / _LONGEST_RISE)
        if abs(gradient * step).sum() <= negligible and not (point != low)[low == high].any():
            return self
        return Memory(np.vstack([np.clip(point + step, low, high), step, trail[:-2]]).ravel(), self.size)

    def shortened(self, low: Floats, high: Floats) -> "Memory":
        """With a shorter last step."""
        rows = self.packed.reshape(-1, self.size).copy()
        rows[1] *= _SHRINKAGE
        rows[0] = np.clip(rows[2] + rows[1], low, high)
        return Memory(rows.ravel(), self.size)


def _direction(trail: Floats, curvature: Curvature, is_free: Bools) -> Floats:
    """The two loops of L-BFGS over points and their gradients, the latest first."""
    moves, changes = trail[:-2:2] - trail[2::2], trail[3::2] - trail[1:-2:2]
    pairs = [
        (move, change, bend)
        for move, change in zip(moves, changes, strict=True)
        if (bend := move @ change) > 1e-100
    ]
    direction, shares = trail[1].copy(), []
    for move, change, bend in pairs:
        shares.append(move @ direction / bend)
        direction -= shares[-1] * change
    direction = curvature.solve(direction, is_free)
    if pairs and GAMMA:
        _, change, bend = pairs[0]
        direction *= min(bend / (change @ curvature.solve(change, is_free)), GAMMA)
    for (move, change, bend), share in zip(reversed(pairs), reversed(shares), strict=True):
        direction += (share - change @ direction / bend) * move
    return direction


GAMMA = 1
