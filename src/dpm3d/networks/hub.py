"""Pretrained weights from Hugging Face, at pinned revisions."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy

from dpm3d.arrays import Array
from dpm3d.errors import InputError

_FILE = "model.safetensors"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pretrained:
    repository: str
    revision: str
    sha256: str
    megabytes: int

    def fetch(self) -> Path:
        """The checked file, from Hugging Face's cache, or else downloaded with a progress bar."""
        import huggingface_hub as hub  # slow to import, and needed only until the graph is cached

        cached = hub.try_to_load_from_cache(self.repository, _FILE, revision=self.revision)
        if isinstance(cached, str) and self._is_intact(Path(cached)):
            return Path(cached)
        try:
            # The download would retry an absent host for half a minute. This asks once.
            url = hub.hf_hub_url(self.repository, _FILE, revision=self.revision)
            hub.get_hf_file_metadata(url, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
            _log.info("Downloading %s (%d MB). This happens once.", self.repository, self.megabytes)
            path = hub.hf_hub_download(
                self.repository, _FILE, revision=self.revision, force_download=isinstance(cached, str)
            )
        except Exception as error:  # the client passes on whatever its HTTP library raises
            raise InputError(
                f"cannot download {self.repository} from Hugging Face ({type(error).__name__}): run "
                "`dpm3d download` on a machine with access and copy its cache here (HF_HOME), or use "
                "a model on HOG, such as car-hog or one trained with --features hog"
            ) from error
        if not self._is_intact(Path(path)):
            raise InputError(f"{path}: the download is not the pinned {self.repository}: its SHA-256 differs")
        return Path(path)

    def tensors(self) -> dict[str, Array]:
        return safetensors.numpy.load_file(self.fetch())

    def _is_intact(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
