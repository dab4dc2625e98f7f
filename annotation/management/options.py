"""The options that `start` and `simulate` share. One that is not given is left out."""

from argparse import SUPPRESS, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from django.core.management.base import CommandParser

from training.detectors.settings import LEAST_SCORE
from training.errors import PoserError
from training.features.names import absolute_name
from training.money import parse_cents, parse_usd
from training.settings import DEFAULT_STRATEGY, MAX_GROUP_SIZE, STRATEGY_NAMES, Settings


def add_loop_options(parser: CommandParser) -> None:
    method = parser.add_argument_group("method", argument_default=SUPPRESS)
    method.add_argument("--strategy", choices=STRATEGY_NAMES, help=f"default: {DEFAULT_STRATEGY}")
    add_backbone_option(method)
    method.add_argument("--threshold", type=share, help="θ of ssl-hf (default: 0.25)")
    method.add_argument(
        "--group-size",
        type=whole_number(1, MAX_GROUP_SIZE),
        help="K, the images in a group (default: 3)",
    )
    method.add_argument(
        "--rounds", dest="max_rounds", type=whole_number(1, 1000), help="τ of ssl-hf (default: 4)"
    )

    method.add_argument(
        "--target-accuracy", type=_target, help="adaptive stops when it estimates this, or 'none'"
    )

    method.add_argument(
        "--balanced",
        action=BooleanOptionalAction,
        help="adaptive cares equally for every class (default: most right labels overall)",
    )
    method.add_argument(
        "--unknowns",
        dest="flag_unknowns",
        action=BooleanOptionalAction,
        help="adaptive flags images of none of the classes (the default)",
    )

    money = parser.add_argument_group("money, in dollars", argument_default=SUPPRESS)
    for name, kind, text in (
        ("--budget", _limit, "the total for the crowd, or 'none' (the default)"),
        ("--expert-budget", _amount, "the total for experts (default: 0)"),
        ("--answer-price", _price, "default: 0.01"),
        ("--expert-price", _price, "default: 1"),
    ):
        money.add_argument(name, type=kind, metavar="USD", help=text)


def add_backbone_option(parser: Any) -> None:
    parser.add_argument(
        "--backbone",
        dest="backbones",
        metavar="NAME",
        action="append",
        type=absolute_name,
        help="a timm name or a folder of weights; repeat it to weigh several",
    )


def add_score_option(parser: CommandParser) -> None:
    parser.add_argument(
        "--min-score", type=share, default=LEAST_SCORE, help=f"of a box (default: {LEAST_SCORE})"
    )


def given(options: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: options[name] for name in names if name in options}


def given_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    return given(options, *(field.name for field in fields(Settings)))


def whole_number(least: int, most: int = 2**31) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if text.isdecimal() and least <= int(text) <= most:
            return int(text)
        raise ArgumentTypeError(f"'{text}' is not a whole number from {least} to {most:,}")

    return parse


def share(text: str) -> float:
    if 0 <= float(text) <= 1:
        return float(text)
    raise ArgumentTypeError(f"'{text}' is not a fraction from 0 to 1")


def _amount(text: str) -> int:
    try:
        return parse_usd(text)
    except PoserError as error:
        raise ArgumentTypeError(str(error)) from error


def cents(text: str) -> int:
    try:
        return parse_cents(text)
    except PoserError as error:
        raise ArgumentTypeError(str(error)) from error


def seconds(text: str) -> float:
    if 0 <= float(text) < 10**6:
        return float(text)
    raise ArgumentTypeError(f"'{text}' is not a number of seconds")


def _target(text: str) -> float | None:
    return None if text == "none" else share(text)


def _limit(text: str) -> int | None:
    return None if text == "none" else _amount(text)


def _price(text: str) -> int:
    if price := _amount(text):
        return price
    raise ArgumentTypeError("a price must be more than zero")
