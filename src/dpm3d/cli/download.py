"""`dpm3d download`: fetch the pretrained networks ahead of their first use."""

import logging

_log = logging.getLogger(__name__)


def download() -> None:
    """Fetch the pretrained networks now, instead of on their first use.

    They go into Hugging Face's cache, the folder that HF_HOME names.
    Copy that folder to a machine without access, and name it there in the same way.

    \b
    dpm3d download
    HF_HOME=networks dpm3d download
    """
    from huggingface_hub.constants import HF_HOME

    from dpm3d.networks import download as networks

    networks.download()
    _log.info("The networks are ready in %s.", HF_HOME)
