"""From a campaign to its marketplace, and to its listing there."""

from dataclasses import replace

from annotation.channels.errors import BadCredentials
from annotation.channels.marketplace import Listing, Marketplace
from annotation.channels.registry import marketplace
from annotation.models import Campaign


def market_of(campaign: Campaign) -> Marketplace:
    """Asked of the live service, a sandbox's listing would be posted anew, for real money."""
    market = marketplace(campaign.channel)
    if market.endpoint != campaign.endpoint:
        raise BadCredentials(
            f"This was set up on {campaign.endpoint}, but Poser now uses {market.endpoint}. "
            "Put the setting back until it has closed."
        )
    return market


def listing_of(campaign: Campaign) -> Listing:
    listing = Listing(
        key=campaign.key,
        title=campaign.title,
        description=campaign.description,
        url=campaign.url,
        reward=campaign.reward,
        minutes=campaign.minutes,
        reference=campaign.reference,
        **campaign.qualifications,
    )
    return replace(listing, locales=tuple(listing.locales))
