"""Sentences that more than one command prints."""

from collections.abc import Mapping
from typing import Any

from training.money import cash


def interval(figures: Mapping[str, Any]) -> str:
    return "{accuracy:.1%} (95% interval {low:.1%} to {high:.1%})".format(**figures)


def audit_sentence(report: Mapping[str, Any]) -> str:
    stale = " Stale: the labels have changed since it was drawn." if report["stale"] else ""
    if report["accuracy"] is None:
        return f"{report['skipped']} images wait for verdicts.{stale}"
    counts = "{audited} audited and {skipped} skipped, of {population:,} labels that no expert gave"
    return f"{interval(report)}; {counts.format(**report)}.{stale}"


def quote_sentences(campaign: Mapping[str, Any]) -> str:
    form = (
        "On {marketplace}: up to {tasks:,} tasks of {questions} questions, at {reward} each, "
        "which is {hourly} an hour.\n"
        "The total is at most {total}, with {fees} of fees. The balance is {balance}.\n{notice}"
    )
    return form.format(**_in_cash(campaign)).strip()


def campaign_sentence(campaign: Mapping[str, Any]) -> str:
    form = (
        "{marketplace} is {state}: {spent} of {budget} for {tasks_paid:,} tasks; "
        "{on_sale} open and {working} under way. {problem}"
    )
    return form.format(**_in_cash(campaign)).strip()


def _in_cash(campaign: Mapping[str, Any]) -> dict[str, Any]:
    amounts = {
        name: cash(each or 0, campaign["currency"]) for name, each in campaign["cents"].items()
    }
    return {**campaign, **amounts}
