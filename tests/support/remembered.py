"""The real networks, made quick for tests that train on the same pictures again and again."""

import hashlib
from collections import Counter

import pytest

from dpm3d.networks.session import Network


@pytest.fixture(scope="module")
def network_calls(networks):
    """Counts each network's calls by its name, and answers repeated ones from memory."""
    calls, outputs, plain = Counter(), {}, Network.__call__

    def call(network, **inputs):
        calls[network.name] += 1
        key = (
            network.name,
            *((each.shape, hashlib.sha256(each.tobytes()).digest()) for each in inputs.values()),
        )
        if key not in outputs:
            outputs[key] = plain(network, **inputs)
        return [output.copy() for output in outputs[key]]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Network, "__call__", call)
        yield calls
