"""Sentences that more than one command prints."""

from collections.abc import Mapping
from typing import Any


def interval(figures: Mapping[str, Any]) -> str:
    return "{accuracy:.1%} (95% interval {low:.1%} to {high:.1%})".format(**figures)


def audit_sentence(report: Mapping[str, Any]) -> str:
    stale = " Stale: the labels have changed since it was drawn." if report["stale"] else ""
    if report["accuracy"] is None:
        return f"{report['skipped']} images wait for verdicts.{stale}"
    counts = "{audited} audited and {skipped} skipped, of {population:,} labels that no expert gave"
    return f"{interval(report)}; {counts.format(**report)}.{stale}"
