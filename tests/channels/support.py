from annotation.channels.errors import TryLater
from annotation.channels.marketplace import Listing

LISTING = Listing(
    key="moths-1",
    title="Compare moths",
    description="Say whether <one> moth matches the others.",
    url="https://poser.example.org/work/?listing=1&language=en",
    reward=101,
    minutes=5,
)
REASON = "Every answer came in under a second, and all were the same. " * 2

# Each stand-in's name for the request that does a thing.
OPERATIONS = {
    "anchor": {"mturk": "CreateQualificationType", "prolific": "POST participant-groups/"},
    "create": {"mturk": "CreateHITWithHITType", "prolific": "POST studies/"},
    "publish": {"mturk": "CreateHITWithHITType", "prolific": "POST studies/{id}/transition/"},
    "grow": {"mturk": "CreateHITWithHITType", "prolific": "PATCH studies/{id}/"},
    "approve": {"mturk": "ApproveAssignment", "prolific": "POST submissions/{id}/transition/"},
    "look up": {"mturk": "GetAssignment", "prolific": "GET submissions/{id}/"},
    "pay": {"mturk": "SendBonus", "prolific": "POST bulk-bonus-payments/{id}/pay/"},
}


def accept(stand_in, number):
    return stand_in.accept(stand_in.participant(number))


def hand_in(market, stand_in, visit, receipt="receipt", listing=LISTING):
    finish = market.finish(listing, visit.submission, receipt)
    return stand_in.submit(visit, finish.url, finish.fields)


def work(market, stand_in, number):
    visit = accept(stand_in, number)
    assert hand_in(market, stand_in, visit)
    return visit


def patiently(call, *arguments):
    for _ in range(100):
        try:
            return call(*arguments)
        except TryLater:
            continue
    raise AssertionError("It never got through.")


def close(market, listing=LISTING, meanwhile=lambda: None):
    for _ in range(100):
        patiently(market.stop, listing)
        patiently(meanwhile)
        survey = patiently(market.survey, listing)
        if survey.closed:
            return survey
    raise AssertionError("It never closed.")
