"""Paid crowds: the offer, the ledger, and keeping both in step with a marketplace."""
