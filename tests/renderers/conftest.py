import numpy as np
import pytest


@pytest.fixture
def noise():
    return np.random.default_rng(1).integers(16, size=(64, 64), dtype=np.uint8)
