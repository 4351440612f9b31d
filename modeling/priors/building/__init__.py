"""Trains the entity priors that ship with localcrf. A user's run imports none of this."""
