import numpy as np
import pytest

from vista_renderers import Scene3D


@pytest.fixture
def noise():
    return np.random.default_rng(1).integers(16, size=(64, 64), dtype=np.uint8)


@pytest.fixture(scope="session")
def gl():
    try:
        Scene3D(size=64).hidden(np.zeros((64, 64), np.uint8))
    except RuntimeError as error:
        pytest.skip(f"needs OpenGL: {error}")
