"""Getting the networks ready ahead of their first use."""

from dpm3d.networks import dinov2, resnet


def download(*, features: bool = True, refiner: bool = True) -> None:
    """Fetch the networks behind deep features and the deep refiner into Hugging Face's cache (HF_HOME)."""
    for network in [resnet.NETWORK] * features + [dinov2.POSITIONS, dinov2.NETWORKS["int8"]] * refiner:
        network.load()
