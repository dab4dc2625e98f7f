"""Where workers come from. Every channel leads to the same page, with a token and no cookies."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from annotation.models import Project, Visit


class Channel(ABC):
    project: Project
    invite: str
    is_paid = False

    @abstractmethod
    def admit(self, parameters: Mapping[str, str], name: str) -> str:
        """A token for whoever came with these parameters in the page's URL, and has consented."""

    @abstractmethod
    def finish(self, visit: Visit) -> dict[str, Any]:
        """A `code` to show, or a `url` to go to: by a POST, if there are `fields`."""

    def is_preview(self, parameters: Mapping[str, str]) -> bool:
        """Whether they may only look, having taken no task."""
        return False

    def policy(self) -> dict[str, list[str]]:
        """The sites that may frame the page, or be sent its form."""
        return {}
