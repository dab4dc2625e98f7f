from typing import Any

from rest_framework.negotiation import DefaultContentNegotiation


class FileReplies(DefaultContentNegotiation):
    """For a view that sends a file: whatever the caller accepts, its errors are JSON."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type
