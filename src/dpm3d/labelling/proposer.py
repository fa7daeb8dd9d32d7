"""What the two kinds of proposal share: a thread that follows the page, and says what it is doing."""

import logging
from abc import ABC, abstractmethod
from threading import Event, Thread
from typing import NamedTuple

from dpm3d.errors import one_line
from dpm3d.io.text_tables import printable
from dpm3d.labelling.previews import Previews
from dpm3d.labelling.store import LabelStore

_PATIENCE = 3
"""Seconds to wait for a step to end. A download may take much longer."""
_log = logging.getLogger(__name__)


class Focus(NamedTuple):
    """What the page shows."""

    picture: int
    label: str


class Proposer(ABC):
    def __init__(self, store: LabelStore, previews: Previews) -> None:
        self._store, self._previews = store, previews
        self._focus = Focus(0, store.labels[0])
        self._woken, self._stopped = Event(), False
        self._thread = Thread(target=self._run, daemon=True)
        self.activity = ""
        self.failure = ""
        """Why it has stopped. Labelling goes on without it."""

    @abstractmethod
    def step(self) -> bool:
        """Do the most urgent piece of work, and return whether there was any."""

    def start(self) -> None:
        self._thread.start()

    def wake(self, focus: Focus | None = None) -> None:
        self._focus = focus or self._focus
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self._woken.set()
        self._thread.join(_PATIENCE)

    @abstractmethod
    def _explained(self, reason: str) -> str:
        """A failure, as the user should read it."""

    def _run(self) -> None:
        try:
            while not self._stopped:
                if not self.step():
                    self.activity = ""
                    self._woken.wait()
                    self._woken.clear()
        except Exception as error:  # whatever it is, the page must not wait for proposals that never come
            self.activity, self.failure = "", self._explained(one_line(error) or type(error).__name__)
            _log.warning("%s", printable(self.failure))
